"""Chat Completions, for xAI and OpenAI-compatible servers. Some of those ignore the schema on the Responses API."""

from functools import partial

from openai import DefaultHttpxClient, Omit, OpenAI
from openai.resources.chat import Completions
from openai.types import CompletionUsage
from openai.types.chat.chat_completion import Choice

from telos.gate.policy import Seat

from . import faults
from .protocol import NoAnswer, Question, Reply
from .transport import http_client
from .vendors import Backend, typed_reply


class _Client(OpenAI):
    @property
    def default_headers(self) -> dict[str, str | Omit]:
        """Leaves out the organization, project and custom headers that the environment holds for OpenAI."""
        return {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": self.user_agent}


def connect(url: str, key: str) -> Backend:
    client = _Client(api_key=key, base_url=url, max_retries=0, http_client=http_client(DefaultHttpxClient))
    return partial(_ask, client.chat.completions)


def _ask(completions: Completions, seat: Seat, question: Question) -> Reply:
    completion = completions.create(
        model=seat.model,
        messages=[{"role": "user", "content": question.prompt}],
        # Not every local server knows the newer `max_completion_tokens`.
        max_tokens=seat.max_tokens,
        response_format={
            "type": "json_schema",
            "json_schema": {"name": "answer", "strict": True, "schema": question.schema},
        },
        timeout=seat.timeout,
    )
    choice = completion.choices[0]
    reply = typed_reply(completion.model, completion.id, choice.message.content, *_tokens(seat, completion.usage))
    if fault := _fault(seat, choice):
        fault.used = (reply.input_tokens, reply.output_tokens)
        raise fault
    return reply


def _fault(seat: Seat, choice: Choice) -> NoAnswer | None:
    if choice.finish_reason == "length":
        return faults.cut_off(seat)
    if choice.finish_reason != "stop":
        return faults.stopped(choice.finish_reason)
    if choice.message.refusal:
        return faults.refused()
    return None


def _tokens(seat: Seat, usage: CompletionUsage | None) -> tuple[int, int]:
    """The tokens billed as read and as written. Unlike OpenAI, xAI leaves reasoning out of `completion_tokens`."""
    if usage is None:
        return 0, 0
    read = usage.prompt_tokens or 0
    written = usage.completion_tokens or 0
    if seat.provider == "xai" and usage.completion_tokens_details:
        written += usage.completion_tokens_details.reasoning_tokens or 0
    if read and usage.total_tokens:
        # Any other server that counts as xAI does shows it in the total.
        written = max(written, usage.total_tokens - read)
    return read, written
