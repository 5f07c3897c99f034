"""Recognises a project's formatters, linters and type checkers among the commands that it lists."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from telos.workspace.git.objects import Files

from .linter_lists import ListedCommand, lists_of

# A linter that `reads_alone` looks at one file at a time, so it can judge a test before the code exists.
Role = Literal["fixes", "formats", "reads_alone", "checks"]


@dataclass(frozen=True)
class Linter:
    """`language` says whose environment it runs in. A project's own script has none."""

    listed: ListedCommand
    role: Role
    language: str = ""

    @property
    def rewrites(self) -> bool:
        return self.role in ("fixes", "formats")

    @property
    def label(self) -> str:
        return f"`{shlex.join(self.listed.words)}`"


class _Known(NamedTuple):
    language: str
    role: Role
    # The options that make it write its files.
    writing: tuple[str, ...] = ()


_KNOWN = {
    "ruff format": _Known("python", "formats"),
    "ruff check": _Known("python", "reads_alone", ("--fix-only",)),
    "black": _Known("python", "formats"),
    "isort": _Known("python", "fixes"),
    "yapf": _Known("python", "formats", ("--in-place",)),
    "flake8": _Known("python", "reads_alone"),
    "pycodestyle": _Known("python", "reads_alone"),
    "pyflakes": _Known("python", "reads_alone"),
    "pydocstyle": _Known("python", "reads_alone"),
    "pylint": _Known("python", "checks"),
    "mypy": _Known("python", "checks"),
    "pyright": _Known("python", "checks"),
    "basedpyright": _Known("python", "checks"),
    "ty check": _Known("python", "checks"),
    "prettier": _Known("node", "formats", ("--write",)),
    "oxfmt": _Known("node", "formats"),
    "biome format": _Known("node", "formats", ("--write",)),
    "biome check": _Known("node", "reads_alone", ("--write",)),
    "biome lint": _Known("node", "reads_alone"),
    "biome ci": _Known("node", "reads_alone"),
    "eslint": _Known("node", "checks", ("--fix",)),
    "standard": _Known("node", "reads_alone", ("--fix",)),
    "xo": _Known("node", "checks", ("--fix",)),
    "oxlint": _Known("node", "reads_alone"),
    "tsc": _Known("node", "checks"),
    "tsgo": _Known("node", "checks"),
    "vue-tsc": _Known("node", "checks"),
    "gofmt": _Known("go", "formats", ("-w",)),
    "go vet": _Known("go", "checks"),
    "cargo fmt": _Known("rust", "formats"),
    "cargo clippy": _Known("rust", "checks"),
}
# These options say whether a tool writes or only reports. telos chooses that itself.
_MODES = re.compile(
    r"--((debug-)?check(-only)?|diff|fix(-only)?|unsafe(-fixes)?|write|in-place|list-different|watch)"
    r"|--exit-non-zero-on-fix"
)
_SHORT_MODES = {"prettier": ("-c", "-l", "-w"), "isort": ("-c",), "yapf": ("-d", "-i"), "gofmt": ("-l", "-d", "-w")}
_LAUNCHER = re.compile(r"python[\d.]*|uvx?|pipx|poetry|pdm|pipenv|hatch|npx|pnpm|yarn|cross-env")
# These walk every folder, even one that git ignores.
_WALKERS = ("flake8", "pycodestyle", "pyflakes")
_INSTALLS = {"install", "add", "sync", "--version"}
_FORMATTING = re.compile(r"(re)?format|fmt")
_CHECKING = re.compile(r"lint|style|typ(es?|ing)(?![a-z])|type-?check|(format|fmt).check|check.(format|fmt)")


def linters_of(files: Files) -> list[Linter]:
    """In the order to run them. Each tool is taken from the first list that has it."""
    by_tool: dict[str, list[Linter]] = {}
    for listing in lists_of(files):
        own: dict[str, list[Linter]] = {}
        for tool, linter in _recognised(listing, files):
            own.setdefault(tool, []).append(linter)
        by_tool = own | by_tool
    found = {(each.listed.words, each.role): each for tool in sorted(by_tool) for each in by_tool[tool]}
    return sorted(_without_slow_fixes(list(found.values())), key=lambda linter: linter.role != "fixes")


def kept_to(paths: Iterable[str], command: Sequence[str]) -> Sequence[str]:
    """Names the project's own code to a tool that would else read all the packages installed in `.venv` too."""
    if command[0] not in _WALKERS:
        return command
    tops = {path.partition("/")[0] for path in paths if path.endswith(".py")}
    named = {posixpath.normpath(word).partition("/")[0] for word in command[1:]}
    if tops & named:
        return command
    return [*(word for word in command if word not in (".", "./")), *(f"./{top}" for top in sorted(tops))]


def _without_slow_fixes(linters: list[Linter]) -> Iterator[Linter]:
    """Where a Node project has a formatter, its linter does not lay out the code, and so need not run twice."""
    has_formatter = any((each.language, each.role) == ("node", "formats") for each in linters)
    return (each for each in linters if not has_formatter or (each.language, each.role) != ("node", "fixes"))


def _recognised(listing: Iterable[ListedCommand], files: Files) -> Iterator[tuple[str, Linter]]:
    for listed in listing:
        if tool_and_arguments := _known_tool(listed.words):
            tool, arguments = tool_and_arguments
            yield from ((tool, linter) for linter in _forms(listed, tool, arguments))
        elif linter := _own_script(listed, files):
            yield linter.label, linter


def _known_tool(words: tuple[str, ...]) -> tuple[str, list[str]] | None:
    """The tool's name and its arguments, without the words that launch it."""
    names = [posixpath.basename(word).partition("@")[0] for word in words]
    starts: Iterable[int] = range(len(words))
    if not _LAUNCHER.fullmatch(names[0]):
        starts = [0]
    if not _INSTALLS.isdisjoint(words):
        return None
    for start in starts:
        is_an_options_value = start > 0 and words[start - 1] in ("--with", "--from", "--group", "--extra")
        for tool in (" ".join(names[start : start + 2]), names[start]):
            if tool in _KNOWN and not is_an_options_value:
                return tool, list(words[start + len(tool.split()) :])
    return None


def _forms(listed: ListedCommand, tool: str, arguments: list[str]) -> Iterator[Linter]:
    """The command that writes, and the one that reports, for a tool that has each."""
    known = _KNOWN[tool]
    kept = [word for word in arguments if not _MODES.fullmatch(word) and word not in _SHORT_MODES.get(tool, ())]
    if tool.endswith(("tsc", "tsgo")) and "--noEmit" not in kept and not _CHECKING.search(listed.name):
        return
    plain = Linter(replace(listed, words=(*tool.split(), *kept)), known.role, known.language)
    writing = replace(listed, words=(*tool.split(), *known.writing, *kept))
    if plain.rewrites:
        yield replace(plain, listed=writing)
        return
    yield plain
    if known.writing:
        yield replace(plain, listed=writing, role="fixes")


def _own_script(listed: ListedCommand, files: Files) -> Linter | None:
    """A script of the repository, in a list whose name says what it is for."""
    if not any(files.text(posixpath.normpath(word)) for word in listed.words[:2] if not word.startswith(("/", ".."))):
        return None
    if _CHECKING.search(listed.name):
        return Linter(listed, "checks")
    if _FORMATTING.search(listed.name):
        return Linter(listed, "formats")
    return None
