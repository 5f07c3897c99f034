"""Finds how tox, nox, make or CI starts a Python project's tests, so that telos can start the same runner itself."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from telos.languages.ci_steps import steps_that_test
from telos.languages.makefiles import recipe_for_tests
from telos.languages.manifests import strings, table, within
from telos.languages.shell_lines import ShellLine, is_plain, lines_of
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Files

from .noxfiles import nox_calls
from .wanted import tox_settings

# The words that may stand before the runner's own.
_WRAPPER = re.compile(r"(.*/)?(python[\d.]*|coverage|uv|poetry|pdm|pipenv|hatch)|run|-.*|\{envpython\}|\{env_python\}")
_TAKES_A_VALUE = ("-W", "-X", "--source", "--rcfile", "--omit", "--include", "--extra", "--group", "--with", "--python")
_UNITTEST_SCRIPT = re.compile(r"\b(django|unittest)\b")
# Of pytest's options, these decide what is collected and how it is loaded. The others only report or need a plug-in.
_COLLECTING = re.compile(
    r"-[cmkpo]|--(ds|dc|ignore|ignore-glob|deselect|import-mode|rootdir|doctest-glob|override-ini)"
)
_COLLECTING_SWITCH = re.compile(r"--(doctest-modules|no-?migrations)")
_ONLY_FOR_REPORTS = re.compile(r"COVERAGE_.*|PIP_.*|UV_.*|.*COLORS?|PYTEST_ADDOPTS|PYTHONWARN.*|PYTHONDEVMODE|PATH|CI")


def launched(files: Files, folder: str) -> Suite | None:
    """The suite that the first of those to start a known runner would run. Its command lacks the interpreter."""
    for lines in _launchers(files, folder):
        found = [suite for line in lines if (suite := recognised(line, files, folder))]
        if len(found) == 1 or (found and found[0].runner != "pytest"):
            return found[0]
        if found:
            # Each of several runs takes a part of the tests.
            return Suite("pytest", ("-m", "pytest"), env=found[0].env)
    return None


def _launchers(files: Files, folder: str) -> Iterator[list[ShellLine]]:
    yield tox_lines(tox_settings(files, folder))
    yield list(nox_calls(files.text(within(folder, "noxfile.py")), "run"))
    yield list(lines_of(recipe_for_tests(files, folder)[1], {}))
    for step in steps_that_test(files):
        if step.folder == folder:
            yield list(lines_of(step.script, step.env))


def tox_lines(tox: dict[str, object]) -> list[ShellLine]:
    """The commands of one of tox's environments."""
    if tox.get("changedir") or tox.get("change_dir"):
        return []
    written = tox.get("commands")
    if isinstance(written, list):
        written = "\n".join(shlex.join(strings(words)) for words in written)
    script = re.sub(r"\{posargs:?([^{}]*)\}|\[\]", lambda match: match[1] or "", _from_the_root(str(written or "")))
    for_every_run = (
        line for line in script.replace("\\\n", " ").splitlines() if not re.match(r"\s*[\w,!{}.-]+: ", line)
    )
    return list(lines_of("\n".join(for_every_run), _tox_variables(tox)))


def _tox_variables(tox: dict[str, object]) -> dict[str, str]:
    settings = (line.partition("=") for line in strings(tox.get("setenv") or tox.get("set_env")) if ": " not in line)
    env = {name.strip(): value.strip() for name, _, value in settings} | table(tox, "set_env")
    return {
        name: _from_the_root(value) for name, value in env.items() if isinstance(value, str) and name.isidentifier()
    }


def _from_the_root(text: str) -> str:
    return re.sub(r"\{tox(inidir|_root)\}", ".", text)


def recognised(line: ShellLine, files: Files, folder: str, *, keeps_options: bool = False) -> Suite | None:
    """The suite for a line that starts pytest, unittest or Django's runner. Its command lacks the interpreter."""
    words = list(line.words)
    while words and _WRAPPER.fullmatch(words[0]):
        if words.pop(0) in _TAKES_A_VALUE:
            del words[:1]
    if not words:
        return None
    program, *arguments = words
    env = {name: value for name, value in line.env.items() if keeps_options or not _ONLY_FOR_REPORTS.fullmatch(name)}
    if posixpath.basename(program) in ("pytest", "py.test"):
        if not keeps_options:
            arguments = list(_collecting(arguments, files, folder))
        return Suite("pytest", ("-m", "pytest", *arguments), env=env)
    if start := _unittest_start(program, arguments, files, folder):
        return Suite("unittest", (*start, *filter(is_plain, arguments)), env=env)
    return None


def _unittest_start(program: str, arguments: list[str], files: Files, folder: str) -> tuple[str, ...]:
    """The words after the interpreter, if the program hands its tests to unittest."""
    if program == "unittest":
        return "-m", "unittest"
    if program in ("django", "django-admin") and "test" in arguments:
        return "-m", "django"
    starts_tests = "test" in arguments or "test" in posixpath.basename(program)
    if program.endswith(".py") and starts_tests and _is_a_runner(files.text(within(folder, program))):
        return (posixpath.normpath(program),)
    return ()


def _is_a_runner(script: str) -> bool:
    return _UNITTEST_SCRIPT.search(script) is not None and "pytest" not in script


def _collecting(arguments: list[str], files: Files, folder: str) -> Iterator[str]:
    """A word that is no option counts if it is a path of the tree, and not the value of an option that is left out."""
    paths = files.paths
    for previous, word, following in zip(["", *arguments], arguments, [*arguments[1:], "$"], strict=False):
        name, equals, _ = word.partition("=")
        is_a_value = previous in ("--cov", "--cov-config", "--junitxml", "--basetemp") or _COLLECTING.fullmatch(
            previous
        )
        if not is_plain(word):
            continue
        if _COLLECTING_SWITCH.fullmatch(word) or (equals and _COLLECTING.fullmatch(name)):
            yield word
        elif _COLLECTING.fullmatch(word) and is_plain(following):
            yield from (word, following)
        elif not is_a_value and any(f"{path}/".startswith(f"{within(folder, word)}/") for path in paths):
            yield word
