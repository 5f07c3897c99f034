"""The languages that telos knows. Their heavier modules are imported only when they are needed."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, cast

from telos.gate.codes import Code
from telos.gate.errors import Unavailable
from telos.merkle_dag.plan import Suite

from .language import Language, Runner

if TYPE_CHECKING:
    from .dialect import Dialect
    from .protocol import RunnerModule
    from .syntax import Reader

# Each name is a folder beside this file. Their suites are detected in this order.
NAMES = (
    "python",
    "node",
    "go",
    "rust",
    "ruby",
    "jvm",
)
# This folder serves every language that has none of its own. It has runners and names, and reads no source.
OTHER = "other"


def module_of(language: str, name: str) -> ModuleType:
    return import_module(f"{__package__}.{language}.{name}")


LANGUAGES: dict[str, Language] = {name: module_of(name, "rules").LANGUAGE for name in (*NAMES, OTHER)}
# The language of each runner.
RUNNERS = {runner: name for name, language in LANGUAGES.items() for runner in language.runners}
_BY_SUFFIX = {suffix: name for name in NAMES for suffix in LANGUAGES[name].suffixes}


def language_of(path: str) -> str | None:
    """The language in which telos can read this file, if there is one."""
    return _BY_SUFFIX.get(posixpath.splitext(path)[1])


def compiles_tests_with_code(path: str) -> bool:
    return LANGUAGES[language_of(path) or OTHER].compiles_tests_with_code


def reader_for(path: str) -> "Reader | None":
    language = language_of(path)
    if language is None:
        return None
    return cast("Reader", module_of(language, "source"))


def dialect_for(path: str) -> "Dialect | None":
    language = language_of(path)
    if language is None:
        return None
    return cast("Dialect", module_of(language, "dialect").DIALECT)


def known_dialect(path: str) -> "Dialect":
    """The dialect of a file whose language telos is sure to read."""
    dialect = dialect_for(path)
    assert dialect
    return dialect


def traits_of(suite: Suite) -> Runner:
    if suite.runner not in RUNNERS:
        cause = f"the suite {suite.label} has the runner {suite.runner!r}, which this version of telos does not know"
        raise Unavailable(Code.TESTS_UNAVAILABLE, cause, "upgrade telos")
    traits = LANGUAGES[RUNNERS[suite.runner]].runners[suite.runner]
    if re.search(traits.traced_on_disk, " ".join(suite.command)):
        return replace(traits, traces_in_memory=False)
    return traits


def runner_for(suite: Suite) -> "RunnerModule":
    module = traits_of(suite).module
    return cast("RunnerModule", module_of(RUNNERS[suite.runner], module))


def runner_problems(suites: Iterable[Suite]) -> Iterator[str]:
    """What is wrong with these suites, given their runners."""
    for suite in suites:
        if suite.runner not in RUNNERS:
            yield f"suite {suite.label}: the runner {suite.runner!r} is not one of {', '.join(RUNNERS)}"
            continue
        runner = traits_of(suite)
        if not any(runner.requires in word for word in (*suite.command, *suite.env.values())):
            yield f"suite {suite.label}: its command must write to {runner.requires}"
        if suite.split and not runner.can_split:
            able = " and ".join(name for name, own in RUNNERS.items() if LANGUAGES[own].runners[name].can_split)
            yield f"suite {suite.label}: only {able} can be split, not {suite.runner}; take `split` out"
