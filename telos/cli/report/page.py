"""Fills a template. Every value is escaped, and the characters that a reader could not see are spelled out."""

import re
import time
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from shlex import join

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from telos.cli.reading_list import headline, place, reason, stretches
from telos.cli.text import count
from telos.council.spending import dollars
from telos.merkle_dag.hashing import short

_UNUSUAL = re.compile(r"[^\t\n -~]")
# Python calls these printable, and they leave no mark: fillers, joiners and variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
_CODE = re.compile(r"`([^`\n]+)`")


def _spelled(text: str, form: str) -> str:
    """The text, with the code of each invisible character in its place, written in that `form`."""

    def spell(match: re.Match[str]) -> str:
        character = match[0]
        if character.isprintable() and not _BLANK.match(character):
            return character
        return form % ord(character)

    return _UNUSUAL.sub(spell, text)


def _visible(value: object) -> object:
    """Applies to all that a template prints, in titles and attributes too, so it adds no markup."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return _spelled(value, "[U+%04X]")
    return value


def _marked(text: str) -> Markup:
    return Markup(_spelled(str(escape(text)), "<mark>[U+%04X]</mark>"))


def _prose(text: str) -> Markup:
    return Markup(_CODE.sub(r"<code>\1</code>", str(_marked(text))))


def _when(moment: float, form: str = "%Y-%m-%d %H:%M UTC") -> str:
    try:
        return time.strftime(form, time.gmtime(moment))
    except (OverflowError, OSError, ValueError):
        return str(moment)


def rendered(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        marked=_marked,
        prose=_prose,
        when=_when,
        short=short,
        counted=count,
        dollars=dollars,
        shell=join,
        headline=headline,
        stretches=stretches,
        place=place,
        reason=reason,
        number="{:,}".format,
    )
    style = (files(__package__) / "templates/page.css").read_text(encoding="utf-8")
    style_hash = b64encode(sha256(style.encode()).digest()).decode()
    return environment.get_template(template).render(values, style=Markup(style), style_hash=style_hash)
