"""The one way to call a seat: never during a halt, and with the worst case reserved under the caps."""

import re
from dataclasses import dataclass
from functools import cache, partial

import msgspec

from telos.connectors import router
from telos.connectors.protocol import Line, NoAnswer, Question, Reply
from telos.connectors.vendors import most_tokens
from telos.connectors.wire import wire_schema
from telos.gate.errors import Refused
from telos.gate.policy import Seat
from telos.verifier.project import Project

from .prices import tariff
from .spending import reserved

# What a provider may put around the prompt and the schema.
_FRAMING_TOKENS = 1000
# The request was turned away, or never arrived, so no model read it.
_UNBILLED = re.compile(
    r"HTTP (3\d\d|4(?!08)\d\d|503|529):|the command could not start|the base URL is not"
    r"|the connection failed: .*(refused|unreachable|No route|name resolution|not known|CERTIFICATE_VERIFY)"
)


@dataclass
class Meter:
    """`cost` adds up the attempts made through it, whether or not they gave an answer. With no price it is None."""

    project: Project
    run: str
    cost: float | None = None

    def ask(self, name: str, question: Question) -> Reply:
        """One attempt. Where it does not say what it used, it is charged the worst case."""
        project = self.project
        seat = project.policy.seat(name) or Seat()
        line = Line(name, seat, project.base_files)
        price = tariff(project.policy.budget, line)
        if price is None:
            project.require_running()
            return router.ask(line, question)
        # No token is shorter than a byte.
        size = len(question.prompt.encode(errors="replace")) + len(msgspec.json.encode(wire_schema(question.schema)))
        most = most_tokens(seat, size + _FRAMING_TOKENS)
        waiting = cache(partial(project.progress, f"seat {name}", "waits for room in the budget", False))
        with reserved(project.policy.budget, self.run, price(*most), waiting) as held:
            try:
                project.require_running()
                reply = router.ask(line, question)
                used = zip((reply.input_tokens, reply.output_tokens), most, strict=True)
                held.dollars = price(*(tokens if tokens > 0 else bound for tokens, bound in used))
            except Refused:
                held.dollars = 0
                raise
            except NoAnswer as error:
                if _UNBILLED.match(error.cause):
                    held.dollars = 0
                else:
                    # Reasoning that is billed on top of the reply can come to more than was reserved.
                    held.dollars = max(held.dollars, price(*error.used))
                raise
            finally:
                self.cost = round((self.cost or 0) + held.dollars, 9)
        return reply
