"""Finds the files, and the parts of files, that steer how the tests run."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from telos.gate.edits import Edit
from telos.gate.policy import Policy
from telos.gate.protection import Steers, protected_reason
from telos.merkle_dag.paths import folded
from telos.merkle_dag.plan import Suite

from .language import Steering
from .layout import is_source, is_test_file
from .registry import LANGUAGES, traits_of

_RULES = [language.steering for language in LANGUAGES.values()]
# Names, folders and the root are matched apart, which is several times quicker over a large change.
_FOLDER = re.compile(f"/({'|'.join(rules.folder for rules in _RULES)})")
_AT_ROOT = re.compile("|".join(rules.at_root for rules in _RULES))
_MIXED = re.compile("|".join(rules.mixed_name for rules in _RULES))


class SteeringFiles:
    """`loaded` are the files that a run loaded as plug-ins or settings, and `tools` the packages that read those."""

    def __init__(
        self, policy: Policy, suites: Sequence[Suite], loaded: Iterable[str] = (), tools: Iterable[str] = ()
    ) -> None:
        self._policy = policy
        self._run = {path for path in loaded if not _is_mixed(path)}
        self._tools = {tool for rules in _RULES for tool in rules.tools}
        self._tools.update(name for tool in tools for name in _spellings(tool))
        for seat in policy.seats.values():
            self._run.update(_named((*seat.command, seat.charter), ""))
        for suite in suites:
            self._add(suite)
        self._names = re.compile("|".join(self._name_patterns()), re.DOTALL)

    def _add(self, suite: Suite) -> None:
        named = set(_named(suite.command, suite.cwd))
        if traits_of(suite).is_opaque:
            self._tools |= _programs(suite.command)
            self._run |= named
        else:
            self._run.update(path for path in named if not is_test_file(path))
        self._run.update(path for path in _named([suite.setup], suite.cwd) if path.endswith((".sh", ".bash")))

    def _name_patterns(self) -> Iterator[str]:
        for tool in sorted(self._tools):
            yield rf"\.?{re.escape(tool)}(\.ini|\.toml|rc[^/]*|\.config\.[^/]*)"
        for rules in _RULES:
            yield rules.name
            yield from (pattern for tool, pattern in rules.settings_of.items() if tool in self._tools)

    def _reason(self, path: str) -> str:
        """Why the whole file steers."""
        name = folded(path)
        if self._names.fullmatch(name, name.rfind("/") + 1) or _FOLDER.search("/" + name) or _AT_ROOT.match(name):
            return "it steers the test runner"
        if path in self._run:
            return "a suite or a seat runs it"
        return ""

    def needs_an_owner(self, path: str) -> bool:
        """Whether every change to the file needs an owner."""
        return bool(self._reason(path) or protected_reason(self._policy, path))

    def concerns(self, path: str) -> bool:
        """Whether some change to the file could need an owner."""
        return _is_mixed(path) or self.needs_an_owner(path)

    def of(self, path: str, edit: Edit) -> Steers:
        before = edit.before or ""
        after = edit.after or ""
        if not is_source(path):
            for rules in _RULES:
                after = rules.without_tightening(before, after)
        is_only_stricter = after == before and after != (edit.after or "") and edit.modes[0] == edit.modes[1]
        if is_only_stricter:
            return Steers()
        if reason := self._reason(path):
            return Steers(reason)
        if _is_mixed(path) and "120000" in edit.modes:
            return Steers("it is a link")
        name = posixpath.basename(path)
        for rules in _RULES:
            if re.fullmatch(rules.mixed_name, name):
                return Steers("", self._parts(rules, name, before), self._parts(rules, name, after))
        return Steers()

    def _parts(self, rules: Steering, name: str, text: str) -> str:
        """The parts of a file that steer the tests. If the file cannot be parsed, all of it counts."""
        text = text.removeprefix("\ufeff").replace("\r\n", "\n")
        try:
            return rules.parts(name, text, self._tools)
        except (ValueError, AttributeError, TypeError, RecursionError):
            return text


def _is_mixed(path: str) -> bool:
    return _MIXED.fullmatch(path, path.rfind("/") + 1) is not None


def _spellings(package: str) -> set[str]:
    """The names under which a package may keep its settings."""
    names = {package, package.removeprefix("pytest_")}
    return names | {name.replace("_", "-") for name in names}


def _named(command: Iterable[str], cwd: str) -> Iterator[str]:
    """The paths that a command's words could stand for, with the files that would answer to `-m name`."""
    words = [word for part in command for word in (part, *re.findall(r"[\w./@+-]+", part)) if word]
    line = " ".join(command)
    modules = [name.replace(".", "/") for name in re.findall(r"(?:^|\s)-m\s+([\w.]+)", line)]
    for word in (*words, *(module + end for module in modules for end in (".py", "/__main__.py"))):
        yield posixpath.normpath(posixpath.join(cwd, word))


def _programs(command: Iterable[str]) -> set[str]:
    """The tools that a command starts: the first word of each of its parts, and what a launcher is told to run."""
    starts = r"(?:^|[;&|]\s*|\s-[a-z]*c\s+|\s-m\s+|\b(?:npx|run|exec)\s+)([\w./-]+)"
    return {posixpath.basename(word).lower() for word in re.findall(f"(?={starts})", " ".join(command))}
