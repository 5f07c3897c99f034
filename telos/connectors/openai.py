"""OpenAI's Responses API."""

from functools import partial

from openai import DefaultHttpxClient, OpenAI
from openai.resources.responses import Responses

from telos.gate.policy import Seat

from . import faults
from .protocol import Question, Reply
from .transport import http_client
from .vendors import Backend, typed_reply


def connect(url: str, key: str) -> Backend:
    client = OpenAI(api_key=key, base_url=url, max_retries=0, http_client=http_client(DefaultHttpxClient))
    return partial(_ask, client.responses)


def _ask(responses: Responses, seat: Seat, question: Question) -> Reply:
    response = responses.create(
        model=seat.model,
        input=question.prompt,
        max_output_tokens=seat.max_tokens,
        text={"format": {"type": "json_schema", "name": "answer", "strict": True, "schema": question.schema}},
        store=False,
        timeout=seat.timeout,
    )
    if response.status != "completed":
        reason: str | None = response.status
        if response.incomplete_details:
            reason = response.incomplete_details.reason
        if reason == "max_output_tokens":
            raise faults.cut_off(seat)
        raise faults.stopped(reason)
    messages = [item.content for item in response.output if item.type == "message"]
    if any(part.type == "refusal" for parts in messages for part in parts):
        raise faults.refused()
    # Messages before the last are commentary, not the answer.
    text = "".join(part.text for parts in messages[-1:] for part in parts if part.type == "output_text")
    usage = response.usage
    return typed_reply(response.model, response.id, text, usage and usage.input_tokens, usage and usage.output_tokens)
