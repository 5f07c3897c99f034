"""Keeps text from people, models and tests as text, on a terminal and in a CI log."""

import re

# Control characters, and those that hide text or turn it around.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff]")
# CI services obey these wherever they stand in a line.
_COMMAND = re.compile(r"##(?=\w*\[)")
_OPENING = re.compile(r"(?m)^(\s*):(?=:)")


def harmless(text: str) -> str:
    text = _UNSEEN.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))
    return _OPENING.sub(r"\1: ", _COMMAND.sub("## ", text))


def one_line(text: str) -> str:
    return harmless(" ".join(text.split()))


def quoted(text: str, lines: int | None = None) -> list[str]:
    """Text from a model or a test, with a bar before each line. With `lines`, only that many are kept, from the end."""
    rows = harmless(text.rstrip()).split("\n")
    if lines and len(rows) > lines:
        rows = [f"[{len(rows) - lines} lines before these]", *rows[-lines:]]
    return [f"    | {row}" for row in rows]


def count(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"
