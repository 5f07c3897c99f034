"""Reads the simple commands of a shell script, without running it."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_OPERATORS = set("();<>|&")


class ShellLine(NamedTuple):
    words: list[str]
    # The variables that the script sets for it to plain values.
    env: dict[str, str]


def lines_of(script: str, env: Mapping[str, str]) -> Iterator[ShellLine]:
    """`env` is what the script starts with. A command with a pipe or a redirection keeps those words."""
    exported = {name: value for name, value in env.items() if is_plain(value)}
    for text in re.split(r"&&|;|\n", script.replace("\r", "").replace("\\\n", " ")):
        try:
            words = shlex.split(text, comments=True)
        except ValueError:
            continue
        is_export = words[:1] == ["export"]
        own = {}
        while words and (_ASSIGNMENT.match(words[0]) or words[0] in ("export", "env")):
            name, equals, value = words.pop(0).partition("=")
            if equals and is_plain(value):
                own[name] = value
        if is_export:
            exported |= own
        elif words:
            yield ShellLine(words, exported | own)


def is_plain(word: str) -> bool:
    """Whether it means the same wherever it is run."""
    return not re.search(r"[$`{]", word) and not (word and set(word) <= _OPERATORS)


def as_command(line: str) -> tuple[str, ...]:
    """A command's words, or a shell that runs it if it needs one."""
    if re.search(r"[\n;&|<>$`(*?]", re.sub(r"'[^']*'", "", line)) or _ASSIGNMENT.match(line):
        return ("sh", "-ec", line)
    return tuple(shlex.split(line))
