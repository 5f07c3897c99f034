"""Google's Gemini API."""

from functools import partial

import httpx2
from google.genai import Client, types

from telos.gate.policy import Seat

from . import faults
from .protocol import Question, Reply
from .transport import http_client
from .vendors import Backend, typed_reply


def connect(url: str, key: str) -> Backend:
    options = types.HttpOptions(base_url=url, httpx_client=http_client(httpx2.Client))
    return partial(_ask, Client(vertexai=False, api_key=key, http_options=options))


def _ask(client: Client, seat: Seat, question: Question) -> Reply:
    config = types.GenerateContentConfig(
        max_output_tokens=seat.max_tokens,
        response_mime_type="application/json",
        response_json_schema=question.schema,
        # Either would merge several calls under the last one's id.
        automatic_continuation=False,
        automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        http_options=types.HttpOptions(timeout=seat.timeout * 1000),
    )
    response = client.models.generate_content(model=seat.model, contents=question.prompt, config=config)
    if response.prompt_feedback and response.prompt_feedback.block_reason:
        raise faults.refused()
    reason = response.candidates[0].finish_reason if response.candidates else None
    if reason == types.FinishReason.MAX_TOKENS:
        raise faults.cut_off(seat)
    if reason != types.FinishReason.STOP:
        raise faults.stopped(reason and reason.value)
    usage = response.usage_metadata or types.GenerateContentResponseUsageMetadata()
    written = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
    return typed_reply(response.model_version, response.response_id, response.text, usage.prompt_token_count, written)
