"""`telos mcp`: the gate and its seats as tools, over standard input and output.

No tool takes a base. The base's policy names programs that run outside the sandbox, so a caller must not choose it.
"""

import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, wraps
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
from anyio import CapacityLimiter, to_thread
from mcp.server import MCPServer
from mcp.types import CallToolResult, TextContent

from telos.controller.agents import consulting
from telos.controller.agents import task as tasks
from telos.controller.build.propose import proposal_of, propose
from telos.controller.certify.check import check
from telos.controller.history.status import status
from telos.gate.codes import Code
from telos.gate.errors import Invalid, TelosError
from telos.gate.policy import USUAL_SEATS
from telos.verifier.outcome import verdict_of
from telos.verifier.verify import verify
from telos.workspace.git.repository import Git
from telos.workspace.storage.home import scratch

Json = dict[str, Any]

_INSTRUCTIONS = (
    "A build gate. To do a task: `list_tasks`, `claim` one, edit the files in its `checkout` as its `brief` says, "
    "then `submit`. Each result has `findings`, and each finding a `remedy`. Only people approve and merge."
)


@dataclass(frozen=True)
class _Tools:
    """Each public method is a tool, and its docstring is what the client's model reads."""

    where: Path
    host_ports: tuple[int, ...]

    def status(self, run: str | None = None, standing: bool = False) -> object:
        """The runs, the holds and what awaits a person. It runs no test, and never says ready."""
        return status(run=run, standing=standing, where=self.where)

    def check(self, rev: str | None = None) -> object:
        """Judges the current branch, or the commit `rev`, with tests and the council. It writes nothing."""
        return check(self.where, rev=rev, host_ports=self.host_ports)

    def verify(self, rev: str | None = None) -> object:
        """Checks the evidence of the files on disk, or of the commit `rev`, and runs the tests, as CI does."""
        return verify(self.where, rev=rev, host_ports=self.host_ports)

    def propose(
        self, idea: str | None = None, plan: Json | str | None = None, run: str | None = None, answer: str | None = None
    ) -> object:
        """Plans and reviews a change, up to the decision. The tasks of an authorized run can be claimed.

        Give one of: `idea`, in words; `plan`, as an object or the path of a file in the repository; `run`, to go on.
        If the run ended with a QUESTION, put that to the user, and give their `answer` with `run`.
        """
        if plan is None:
            verdict = propose(idea, run=run, answer=answer, host_ports=self.host_ports, where=self.where)
        else:
            with self._file(plan) as path:
                verdict = propose(idea, plan=path, run=run, host_ports=self.host_ports, where=self.where)
        if not (verdict.run and verdict.plan_hash):
            return verdict
        proposal = proposal_of(self.where, verdict.run, None)
        reviews = [review.packet for _, review in proposal.history.reviews]
        return msgspec.to_builtins(verdict) | {"changes": proposal.changes, "reviews": reviews}

    def list_tasks(self, run: str | None = None) -> object:
        """The tasks of one run, or of all open runs, and who holds them."""
        found = tasks.list_tasks(run, where=self.where)
        return {"format": 1, "merge_status": None, "tasks": found, "findings": []}

    def claim(self, run: str, task: str, name: str, minutes: float = 60) -> object:
        """Leases a task to the agent `name`, and gives the `checkout` and the `brief`. Call it again to renew."""
        return tasks.claim(run, task, name, minutes=minutes, where=self.where)

    def submit(self, run: str, task: str, name: str) -> object:
        """Tests the work in a claim's checkout. The task settles, or the findings say why not."""
        return tasks.submit(run, task, name, host_ports=self.host_ports, where=self.where)

    def release(self, run: str, task: str, name: str) -> object:
        """Gives a claim up."""
        return tasks.release(run, task, name, where=self.where)

    def ask(self, run: str, task: str, name: str, question: str) -> object:
        """Puts a question on a claimed task to a person. The answer is in the brief of the next claim."""
        return tasks.ask(run, task, name, question, where=self.where)

    def agy_checkpoint(self, plan: Json | str) -> object:
        """Applies the rules to a plan (an object, or the path of a file in the repository). It calls no model."""
        with self._file(plan) as path:
            return consulting.checkpoint(path, where=self.where)

    def council_review(self, plan: Json | str) -> object:
        """Has the council review a plan (an object, or the path of a file in the repository). It records nothing."""
        with self._file(plan) as path:
            return consulting.council_review(path, where=self.where)

    @contextmanager
    def _file(self, plan: Json | str) -> Iterator[Path]:
        if isinstance(plan, dict):
            # In a folder of its own, since a frozen file may come `from` anything beside its plan.
            with scratch() as folder:
                (folder / "plan.json").write_text(json.dumps(plan))
                yield folder / "plan.json"
            return
        root = Git.discover(self.where).root.resolve()
        path = (root / plan.replace("\0", "?")).resolve()
        if not path.is_relative_to(root) or ".git" in path.relative_to(root).parts or not path.is_file():
            raise Invalid(
                Code.USAGE, repr(plan[:200]), ["it is no file of the repository"], "give the plan as an object"
            )
        yield path


def _seat_tool(where: Path, seat: str) -> Callable[..., object]:
    def ask(prompt: str, schema: Json | None = None, role: str = "ask") -> object:
        return consulting.ask_seat(seat, prompt, schema, role, where=where)

    ask.__name__ = f"{seat}_ask"
    ask.__doc__ = (
        f"Asks the seat {seat}, in a fresh call. Gives `output`, which fits the JSON `schema`, and `provenance`."
    )
    return ask


def _result(tool: Callable[..., object], arguments: Json) -> CallToolResult:
    try:
        outcome = tool(**arguments)
    except Exception as error:
        outcome = verdict_of(_known(error))
    value = json.loads(text := json.dumps(msgspec.to_builtins(outcome)))
    is_unanswered = tool.__name__.endswith("_ask") and "output" not in value
    return CallToolResult(
        content=[TextContent(type="text", text=text)],
        structured_content=value,
        is_error=is_unanswered or value["merge_status"] == "error",
    )


def _known(error: Exception) -> TelosError | OSError:
    if isinstance(error, TelosError | OSError):
        return error
    return TelosError(Code.INTERNAL_ERROR, f"{type(error).__name__}: {error}", "this is a bug in telos; report it")


def _threaded(tool: Callable[..., object]) -> Callable[..., Awaitable[CallToolResult]]:
    @wraps(tool)
    async def call(**arguments: Any) -> CallToolResult:
        # Outside the shared pool, which also reads standard input: no number of long calls can then stall the rest.
        work = partial(_result, tool, arguments)
        return await to_thread.run_sync(work, abandon_on_cancel=True, limiter=CapacityLimiter(1))

    return call


def serve(where: Path, host_ports: tuple[int, ...]) -> None:
    """While it serves, the SDK gives this process and its children an empty input, and sends their output to stderr."""
    server = MCPServer("telos", instructions=_INSTRUCTIONS, version=version("telos-gate"), log_level="WARNING")
    own = _Tools(where.resolve(), host_ports)
    tools = [getattr(own, name) for name in vars(_Tools) if not name.startswith("_")]
    tools += [_seat_tool(own.where, name) for name, seat in USUAL_SEATS.items() if seat.provider != "rules"]
    for tool in tools:
        server.add_tool(_threaded(tool), structured_output=False)
    server.run("stdio")
