"""What a seat's calls cost. The policy's price comes first. Local seats are free, and genai-prices has the rest."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from urllib.parse import urlsplit

from telos.connectors.protocol import Line
from telos.connectors.router import require_extra
from telos.connectors.vendors import VENDORS, endpoint
from telos.gate.errors import Unavailable
from telos.gate.policy import FILE, Budget, Price

from .spending import OUT_OF_BUDGET

# Gives the dollars for one call, from the tokens that it read and wrote.
Tariff = Callable[[int, int], float]

_LISTED_AS = {"anthropic": "anthropic", "openai": "openai", "xai": "x-ai", "gemini": "google"}


def tariff(budget: Budget, line: Line) -> Tariff | None:
    """None for a program, whose cost only the policy could give."""
    seat = line.seat
    if price := budget.prices.get(line.name) or budget.prices.get(seat.model):
        return partial(_stated, price)
    url = ""
    if seat.provider in VENDORS:
        url, _ = endpoint(line)
    elif seat.provider == "mcp":
        url = seat.base_url
    if not url:
        return None
    if _is_loopback(url):
        return partial(_stated, Price())
    # The list of prices comes with the seat's SDK.
    require_extra(seat)
    listed = partial(_listed, seat.model, _LISTED_AS.get(seat.provider or ""), url)
    try:
        listed(1, 1)
    except LookupError:
        raise Unavailable(
            OUT_OF_BUDGET,
            f"no price is known for {seat.model or seat.tool}, so the calls of {line.name} cannot be held to a cap",
            f"add the lines `[budget.prices.{json.dumps(line.name)}]`, `input = DOLLARS` and `output = DOLLARS` (for a "
            f"million tokens), or `call = DOLLARS`, to {FILE} on the base",
        ) from None
    return listed


def _is_loopback(url: str) -> bool:
    with suppress(ValueError):
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ip_address(host).is_loopback
    return False


def _stated(price: Price, read: int, written: int) -> float:
    return price.call + (price.input * read + price.output * written) / 1e6


def _listed(model: str, provider: str | None, url: str, read: int, written: int) -> float:
    """A reply does not say which of its input was cached, so all of it is priced at the dearer rate."""
    from genai_prices import Usage, calc_price

    def total(cached: int) -> float:
        usage = Usage(input_tokens=read, cache_write_tokens=cached, output_tokens=written)
        if provider:
            found = calc_price(usage, model, provider_id=provider)
        else:
            found = calc_price(usage, model, provider_api_url=url)
        return float(found.total_price)

    return max(total(0), total(read))
