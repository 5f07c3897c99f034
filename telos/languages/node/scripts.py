"""Reads the scripts of a `package.json`, without running them."""

import re
import shlex
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from telos.languages.manifests import table

_MANAGERS = ("npm", "pnpm", "yarn")
_BATCHERS = ("run-s", "run-p", "npm-run-all")
_FILLERS = ("run", "run-script", "exec", "-s", "--silent", "--")
# These check the style or the size, or ask the registry, which the tests cannot reach.
_NO_TEST = re.compile(
    r"(npx )?(eslint|xo|standard|semistandard|ts-standard|oxlint|biome|prettier|jshint|tslint|size-limit|aud)( |$)"
    r"|(npx )?npm\b.* audit\b|npm run (\S*:)?(lint|format|prettier|size)(:\S*)?$"
)
# How deep a script that runs another script is followed.
_DEPTH = 5

Scripts = Mapping[str, str]


def scripts_of(package: object) -> dict[str, str]:
    return {name: script for name, script in table(package, "scripts").items() if isinstance(script, str)}


def steps_of(script: str, scripts: Scripts, depth: int = 0) -> Iterator[list[str]]:
    """The commands of a script, with those of the scripts that it runs."""
    for step in re.split(r"&&|;", script):
        words = _words(step)
        if not words:
            continue
        if words[0] not in (*_MANAGERS, *_BATCHERS):
            yield words
        elif depth < _DEPTH:
            for called in _scripts_called(words, scripts):
                yield from steps_of(called, scripts, depth + 1)


def _words(step: str) -> list[str]:
    try:
        return shlex.split(step)
    except ValueError:
        return []


def _operands(words: list[str]) -> list[str]:
    return [word for word in words[1:] if word not in _FILLERS]


def _scripts_called(words: list[str], scripts: Scripts) -> list[str]:
    """The text of each script that a package manager's command runs."""
    if names := _batch(words, scripts):
        return [scripts[name] for name in names]
    rest = _operands(words)
    if rest and rest[0] in scripts:
        return [f"{scripts[rest[0]]} {shlex.join(rest[1:])}"]
    return [shlex.join(rest)]


def _batch(words: list[str], scripts: Scripts) -> list[str]:
    """The scripts that a command picks by patterns, as `run-s test:*` and `pnpm run /^test:/` do."""
    rest = _operands(words)
    if words[0] in _BATCHERS:
        return [name for pattern in rest for name in scripts if fnmatchcase(name, pattern)]
    # Only a pattern that cannot take long to match is read.
    if words[0] == "pnpm" and rest and (pattern := re.fullmatch(r"/(\^?[\w:-]+)(\.[*+])?/", rest[-1])):
        return [name for name in scripts if re.search(pattern[1], name)]
    return []


def whole_test_command(scripts: Scripts) -> tuple[str, ...]:
    """What `npm test` runs, less the steps that are no tests. Only npm is sure to be there to run other scripts."""
    script = " && ".join(filter(None, map(scripts.get, ("pretest", "test", "posttest"))))
    written = [step.strip() for step in script.split("&&")]
    steps = [own for step in written for own in _through_npm(step, scripts)]
    kept = [step for step in steps if not _NO_TEST.match(step)]
    is_a_plain_chain = all(map(_words, written)) and not re.search(r"[;|()\n]", script)
    if kept == written or not kept or not is_a_plain_chain:
        return ("npm", "test")
    return ("npm", "exec", "--call", " && ".join(kept))


def _through_npm(step: str, scripts: Scripts) -> list[str]:
    words = _words(step) or [""]
    if not {"run-p", "-p", "--parallel"}.isdisjoint(words):
        # One of these may be a server for the others.
        return [step]
    names = _batch(words, scripts)
    rest = _operands(words)
    if words[0] in _MANAGERS and len(rest) == 1 and rest[0] in scripts:
        names = rest
    return [f"npm run {shlex.quote(name)}" for name in names] or [step]
