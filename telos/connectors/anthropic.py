"""Anthropic's Messages API."""

from functools import partial

from anthropic import Anthropic, DefaultHttpxClient
from anthropic.resources import Messages
from anthropic.types import TextBlockParam

from telos.gate.policy import Seat

from . import faults
from .protocol import Question, Reply
from .transport import http_client
from .vendors import Backend, typed_reply


def connect(url: str, key: str) -> Backend:
    client = Anthropic(api_key=key, base_url=url, max_retries=0, http_client=http_client(DefaultHttpxClient))
    return partial(_ask, client.messages)


def _ask(messages: Messages, seat: Seat, question: Question) -> Reply:
    blocks: list[TextBlockParam] = [
        {"type": "text", "text": question.shared, "cache_control": {"type": "ephemeral"}},
        {"type": "text", "text": question.own},
    ]
    message = messages.create(
        model=seat.model,
        max_tokens=seat.max_tokens,
        # The API rejects a blank block.
        messages=[{"role": "user", "content": [block for block in blocks if block["text"].strip()]}],
        output_config={"format": {"type": "json_schema", "schema": question.schema}},
        timeout=seat.timeout,
    )
    if message.stop_reason == "refusal":
        raise faults.refused()
    if message.stop_reason == "max_tokens":
        raise faults.cut_off(seat)
    if message.stop_reason != "end_turn":
        raise faults.stopped(message.stop_reason)
    text = "".join(block.text for block in message.content if block.type == "text")
    usage = message.usage
    if not usage:
        return typed_reply(message.model, message.id, text, 0, 0)
    read = (usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens)
    return typed_reply(message.model, message.id, text, sum(filter(None, read)), usage.output_tokens)
