"""The ways in which a backend can give no answer, and how to report them without revealing a key."""

import random
import re

from telos.gate.policy import Seat
from telos.merkle_dag import limits

from .protocol import NoAnswer
from .vendors import VENDORS, key_variable, setting

SHORT_WAIT = 0.25
LONGEST_WAIT = 30.0
_FIRST_BACK_OFF = 1.0
_CAUSE_CHARS = 500
# A shorter value, such as a flag's "1", is no secret, and hiding it would garble the message.
_SECRET_CHARS = 6


def unusable(cause: str, wait: float = SHORT_WAIT) -> NoAnswer:
    return NoAnswer(cause, "run the command again; if the fault stays, check the seat with `telos doctor`", wait)


def backing_off(fault: NoAnswer) -> NoAnswer:
    fault.backs_off = True
    return fault


def pause_after(fault: NoAnswer, attempt: int) -> float:
    """The seconds to wait after that attempt, counted from 1. Jitter keeps parallel calls from returning together."""
    least = fault.wait or 0.0
    if not fault.backs_off:
        return least
    doubled = _FIRST_BACK_OFF * 2.0 ** (attempt - 1)
    return max(least, doubled * random.uniform(0.75, 1))


def refused() -> NoAnswer:
    return NoAnswer("the model refused to answer", "reword the request, or give the seat another model", SHORT_WAIT)


def cut_off(seat: Seat, wait: float | None = SHORT_WAIT) -> NoAnswer:
    cause = f"the reply was cut off (max_tokens is {seat.max_tokens:,})"
    return NoAnswer(cause, "raise the seat's `max_tokens`, or split the change", wait)


def stopped(reason: object) -> NoAnswer:
    return unusable(f"the reply did not end normally (stop reason: {reason or 'none'})")


def timed_out(seat: Seat) -> NoAnswer:
    cause = f"the call timed out (timeout is {seat.timeout} s)"
    return NoAnswer(cause, "run the command again, or raise the seat's `timeout`", SHORT_WAIT)


def too_large() -> NoAnswer:
    return unusable(f"the reply is larger than the limit of {limits.REPLY_BYTES:,} bytes")


def printable(cause: str, seat: Seat) -> str:
    """The cause as one short line. Keys are hidden before it is shortened, or half of a key could remain."""
    variables = {key_variable(seat), *seat.env, *(vendor.key_variable for vendor in VENDORS.values())}
    for secret in sorted(map(setting, variables), key=len, reverse=True):
        if len(secret) >= _SECRET_CHARS:
            cause = cause.replace(secret, "[hidden]")
    if len(cause) > _CAUSE_CHARS:
        cause = f"{cause[: _CAUSE_CHARS // 2]} … {cause[-_CAUSE_CHARS // 2 :]}"
    # Some servers quote a key's two ends around a row of stars.
    cause = re.sub(r"[\w-]+\*{3,}[\w-]*", "[hidden]", cause)
    return " ".join("".join(char if char.isprintable() else " " for char in cause).split())
