"""Where each HTTP provider is reached, and with which key. Imports no SDK."""

import math
import os
import re
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from telos.gate.policy import Seat

from .protocol import Line, NoAnswer, Question, Reply

Backend = Callable[[Seat, Question], Reply]


class Vendor(NamedTuple):
    """`module` has a `connect(url, key)` that gives a `Backend`."""

    module: str
    key_variable: str = ""
    url_variable: str = ""
    url: str = ""


VENDORS = {
    "anthropic": Vendor("anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    "openai": Vendor("openai", "OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "xai": Vendor("chat", "XAI_API_KEY", "XAI_BASE_URL", "https://api.x.ai/v1"),
    "gemini": Vendor("gemini", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"),
    "openai-compatible": Vendor("chat"),
}

# Given no key at all, the openai SDK would send OPENAI_API_KEY.
_DUMMY_KEY = "no-key"
# Gemini writes at most this much in one request, and goes on in the next.
_GEMINI_REQUEST_TOKENS = 32_768


def most_requests(seat: Seat) -> int:
    """How many requests one answer can take."""
    if seat.provider == "gemini":
        return math.ceil(seat.max_tokens / _GEMINI_REQUEST_TOKENS)
    return 1


def most_tokens(seat: Seat, prompt_tokens: int) -> tuple[int, int]:
    """The most that one answer can be billed as reading and as writing."""
    requests = most_requests(seat)
    # Each further request reads the prompt again, with all that was written before it.
    read_back = _GEMINI_REQUEST_TOKENS * requests * (requests - 1) // 2
    return prompt_tokens * requests + read_back, seat.max_tokens


def setting(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def key_variable(seat: Seat) -> str:
    """The variable that holds the seat's key, or "" if it needs none."""
    if seat.provider == "mcp" and seat.base_url:
        return seat.api_key_env
    vendor = VENDORS.get(seat.provider or "")
    if vendor is None:
        return ""
    return seat.api_key_env or vendor.key_variable


def missing_key(seat: Seat) -> str | None:
    """The variable that the seat needs, if it is unset or blank."""
    variable = key_variable(seat)
    if variable and not setting(variable):
        return variable
    return None


def key_of(line: Line) -> str:
    """The seat's key, or "" if it needs none."""
    if variable := missing_key(line.seat):
        raise NoAnswer(f"{variable} is not set", f"set {variable} to the API key of the seat {line.name}", None)
    variable = key_variable(line.seat)
    key = setting(variable)
    if not re.fullmatch(r"[!-~]*", key):
        raise NoAnswer(f"{variable} holds characters that no key has", f"set {variable} to the key alone", None)
    return key


def endpoint(line: Line) -> tuple[str, str]:
    """The URL and the key. Both are always given to the SDK, so that it falls back on nothing of its own."""
    key = key_of(line) or _DUMMY_KEY
    vendor = VENDORS[line.seat.provider or ""]
    url = line.seat.base_url or setting(vendor.url_variable) or vendor.url
    if not re.match(r"https?://[^/\s]", url, re.IGNORECASE):
        raise NoAnswer("the base URL is not an http or https URL", f"set {url_setting(line)}", None)
    return url, key


def url_setting(line: Line) -> str:
    """Where a person changes the seat's URL."""
    variable = VENDORS[line.seat.provider or ""].url_variable
    if setting(variable) and not line.seat.base_url:
        return variable
    return f"`base_url` in [seats.{line.name}]"


def typed_reply(model: object, response_id: object, text: object, tokens_in: object, tokens_out: object) -> Reply:
    """The SDKs pass on whatever a server sent, whatever their types say."""
    values = (model or "", response_id or "", text or "", tokens_in or 0, tokens_out or 0)
    return msgspec.convert(dict(zip(Reply.__struct_fields__, values, strict=True)), Reply)
