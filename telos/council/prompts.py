"""Fills the prompt files, and marks the repository's text in them as data."""

from functools import cache
from pathlib import Path
from string import Template

from telos.merkle_dag.hashing import content_hash, short


@cache
def _template(name: str) -> Template:
    return Template((Path(__file__).parent / "templates" / f"{name}.md").read_text(encoding="utf-8"))


def prompt(name: str, **values: str) -> str:
    return _template(name).substitute(values).strip()


def data(title: str, text: str) -> str:
    """The marker comes from the text's own hash, so the text cannot hold the line that would end its block."""
    text = text.encode(errors="replace").decode()
    marker = short(content_hash(text.encode()))[:8]
    return f"<<<data {marker} {' '.join(title.split())}\n{text.removesuffix(chr(10))}\n{marker}>>>"
