"""Chat Completions, for xAI and OpenAI-compatible servers. Some of those ignore the schema on the Responses API."""

from functools import partial

from openai import DefaultHttpxClient, Omit, OpenAI
from openai.resources.chat import Completions

from telos.gate.policy import Seat

from . import faults
from .protocol import Question, Reply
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
    if choice.finish_reason != "stop":
        raise faults.cut_off(seat) if choice.finish_reason == "length" else faults.stopped(choice.finish_reason)
    if choice.message.refusal:
        raise faults.refused()
    usage = completion.usage
    tokens = (usage and usage.prompt_tokens, usage and usage.completion_tokens)
    return typed_reply(completion.model, completion.id, choice.message.content, *tokens)
