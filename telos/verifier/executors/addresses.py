"""Which addresses code and results may travel to and from. No name is looked up."""

import ipaddress
import re

from telos.gate.codes import Code
from telos.gate.errors import Invalid

_ADDRESS = re.compile(r"(?:(tcp|tls)://)?([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})")


def is_safe(address: str) -> bool:
    """Whether it is TLS or loopback."""
    match = _ADDRESS.fullmatch(address)
    if match is None:
        return False
    try:
        return match[1] == "tls" or match[2] == "localhost" or ipaddress.ip_address(match[2].strip("[]")).is_loopback
    except ValueError:
        return False


def checked_address(address: str) -> str:
    match = _ADDRESS.fullmatch(address)
    if match is None or not 0 < int(match[3]) < 65536:
        remedy = "give the scheduler as tls://HOST:PORT, or tcp://127.0.0.1:PORT"
        raise Invalid(Code.USAGE, "--executor", [f"{address!r} is not an address"], remedy)
    if not is_safe(address):
        problem = f"{address} is not loopback, so it needs TLS: whoever answers there decides which tests pass"
        raise Invalid(
            Code.USAGE, "--executor", [problem], "start the scheduler and its workers with TLS, and give tls://"
        )
    if match[1]:
        return address
    return f"tcp://{address}"
