"""Google's Gemini API."""

import time
from functools import partial

import httpx2
from google.genai import Client, types

from telos.gate.policy import Seat

from . import faults
from .protocol import Question, Reply
from .transport import http_client
from .vendors import Backend, most_requests, typed_reply


def connect(url: str, key: str) -> Backend:
    options = types.HttpOptions(base_url=url, httpx_client=http_client(httpx2.Client))
    return partial(_ask, Client(vertexai=False, api_key=key, http_options=options))


def _ask(client: Client, seat: Seat, question: Question) -> Reply:
    """Follows a long answer through as many requests as `max_tokens` allows. The reply has the last one's id."""
    deadline = time.monotonic() + seat.timeout
    text = ""
    read = written = 0
    token = None
    for _ in range(most_requests(seat)):
        config = _config(seat, question, token, deadline)
        response = client.models.generate_content(model=seat.model, contents=question.prompt, config=config)
        candidate = _candidate(seat, response)
        usage = response.usage_metadata or types.GenerateContentResponseUsageMetadata()
        text += response.text or ""
        read += usage.prompt_token_count or 0
        written += (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
        if candidate.finish_reason == types.FinishReason.STOP:
            return typed_reply(response.model_version, response.response_id, text, read, written)
        token = candidate.continuation_token
        if not token:
            break
    # To start again would cost as much and stop at the same place.
    raise faults.cut_off(seat, wait=None)


def _config(seat: Seat, question: Question, token: bytes | None, deadline: float) -> types.GenerateContentConfig:
    milliseconds = round((deadline - time.monotonic()) * 1000)
    if milliseconds <= 0:
        raise faults.timed_out(seat)
    return types.GenerateContentConfig(
        max_output_tokens=seat.max_tokens,
        response_mime_type="application/json",
        response_json_schema=question.schema,
        continuation_token=token,
        # With either, the SDK would make further requests that no reservation and no deadline covers.
        automatic_continuation=False,
        automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        http_options=types.HttpOptions(timeout=milliseconds),
    )


def _candidate(seat: Seat, response: types.GenerateContentResponse) -> types.Candidate:
    """The answer, if it ended normally or can be continued."""
    if response.prompt_feedback and response.prompt_feedback.block_reason:
        raise faults.refused()
    if not response.candidates:
        raise faults.stopped(None)
    candidate = response.candidates[0]
    reason = candidate.finish_reason
    if reason == types.FinishReason.MAX_TOKENS:
        raise faults.cut_off(seat)
    if reason not in (types.FinishReason.STOP, types.FinishReason.CONTINUATION):
        raise faults.stopped(reason and reason.value)
    return candidate
