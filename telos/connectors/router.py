"""Hands a question to the backend of a seat's provider."""

import threading
from importlib import import_module
from types import ModuleType

from msgspec.structs import replace

from telos.gate.policy import Seat
from telos.merkle_dag import limits
from telos.workspace.extras import install_line, is_installed

from . import command, faults
from .protocol import Line, NoAnswer, Question, Reply
from .vendors import VENDORS, Backend, endpoint, missing_key
from .wire import wire_schema

__all__ = ["ask", "missing_key", "require_extra"]

# The SDKs import parts of themselves on first use, in cycles that two threads could enter from opposite ends.
_LOADING = threading.Lock()
_EXTRAS = {
    "anthropic": "anthropic", "openai": "openai", "xai": "openai", "openai-compatible": "openai", "gemini": "gemini",
    "mcp": "mcp",
}  # fmt: skip
_BACKENDS: dict[tuple[str, str, str], Backend] = {}


def ask(line: Line, question: Question) -> Reply:
    """One attempt. The caller asks again after `NoAnswer.wait`, and checks the reply's text and id."""
    try:
        reply = _route(line, replace(question, schema=wire_schema(question.schema)))
        if not reply.text.strip():
            raise faults.unusable("the reply is empty")
        if len(reply.text.encode(errors="replace")) > limits.REPLY_BYTES:
            raise faults.too_large()
        return replace(reply, model=reply.model or line.seat.model)
    except NoAnswer as error:
        fault = NoAnswer(faults.printable(error.cause, line.seat), error.remedy, error.wait)
        fault.backs_off = error.backs_off
        fault.used = error.used
    # Raised out here so that no traceback leads back to an error that quotes a key.
    raise fault


def _route(line: Line, question: Question) -> Reply:
    seat = line.seat
    if seat.provider == "command":
        return command.ask(line, question)
    require_extra(seat)
    if seat.provider == "mcp":
        if not seat.tool:
            raise NoAnswer("it is routed to no tool", f"set `tool` in [seats.{line.name}]", None)
        with _LOADING:
            from . import mcp
        return mcp.ask(line, question)
    if seat.provider not in VENDORS:
        raise NoAnswer(
            f"the provider {seat.provider!r} answers no prompts",
            f"set `provider` in [seats.{line.name}] to one of {', '.join(VENDORS)}, mcp or command",
            None,
        )
    address = (VENDORS[seat.provider].module, *endpoint(line))
    from .transport import explained

    with explained(line):
        return _backend(address)(seat, question)


def require_extra(seat: Seat) -> None:
    """Raises `NoAnswer` unless the SDK that the seat needs is installed."""
    extra = _EXTRAS.get(seat.provider or "")
    if extra and not is_installed(extra):
        raise NoAnswer(f"telos's extra `{extra}` is not installed", f"run `{install_line(extra)}`", None)


def _backend(address: tuple[str, str, str]) -> Backend:
    if address not in _BACKENDS:
        module, url, key = address
        with _LOADING:
            if address not in _BACKENDS:
                _BACKENDS[address] = _module(module).connect(url, key)
    return _BACKENDS[address]


def _module(name: str) -> ModuleType:
    return import_module(f".{name}", __package__)
