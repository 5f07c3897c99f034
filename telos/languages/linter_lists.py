"""Reads the places in which a project lists the commands that check its code. None of them is run for this."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from telos.workspace.git.objects import Files

from .ci_steps import every_step, parsed
from .makefiles import recipes
from .manifests import at, read, strings, table, tables
from .node.scripts import scripts_of, steps_of
from .python.commands import tox_lines
from .python.noxfiles import nox_calls, nox_sessions
from .shell_lines import is_plain, lines_of

_PYTHON_FILES = r"\.pyi?$"
# The command of each of pre-commit's well-known hooks.
_HOOKS = {
    "ruff": "ruff check --force-exclude",
    "ruff-check": "ruff check --force-exclude",
    "ruff-format": "ruff format --force-exclude",
    "black": "black",
    "isort": "isort --filter-files",
    "yapf": "yapf",
    "flake8": "flake8",
    "pylint": "pylint",
    "pydocstyle": "pydocstyle",
    "mypy": "mypy",
    "pyright": "pyright",
}
_DEFAULT_ARGUMENTS = {"mypy": ["--ignore-missing-imports", "--scripts-are-modules"]}
_FILE_TYPES = {"python": _PYTHON_FILES, "javascript": r"\.[cm]?js$", "ts": r"\.[cm]?ts$", "go": r"\.go$"}


@dataclass(frozen=True)
class ListedCommand:
    """A command, with the `name` of the script, session or hook that holds it, and the packages that this installs."""

    words: tuple[str, ...]
    name: str = ""
    packages: tuple[str, ...] = ()
    # If there are any, it is given the changed files that match all of these patterns and none of `excluded`.
    patterns: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()


def lists_of(files: Files) -> Iterator[Iterable[ListedCommand]]:
    """The most exact come first: pre-commit pins its tools."""
    yield _by_pre_commit(files)
    yield _by_tox(files)
    yield _by_nox(files)
    scripts = scripts_of(read(files, "", "package.json"))
    yield (each for name, script in scripts.items() for each in _listed(steps_of(script, scripts), name))
    yield (each for name, recipe in recipes(files).items() for each in _in_script(recipe, name))
    yield (each for step in every_step(files) if step.folder in ("", ".") for each in _in_script(step.script, ""))
    if files.text("go.mod"):
        yield [ListedCommand(("gofmt",), patterns=(r"\.go$",))]


def _in_script(script: str, name: str) -> Iterator[ListedCommand]:
    return _listed((line.words for line in lines_of(script, {})), name)


def _listed(commands: Iterable[list[str]], name: str, packages: Iterable[str] = ()) -> Iterator[ListedCommand]:
    """Each command ends before its first word that only a shell or a CI service could fill in."""
    packages = tuple(packages)
    for command in commands:
        if words := tuple(takewhile(is_plain, command)):
            yield ListedCommand(words, name, packages)
            if words[0] == "flake8" and "flake8-black" in packages:
                yield ListedCommand(("black",), name, patterns=(_PYTHON_FILES,))


def _by_tox(files: Files) -> Iterator[ListedCommand]:
    sections = table(read(files, "", "setup.cfg")) | table(read(files, "", "tox.ini"))
    environments = {name.removeprefix("testenv"): each for name, each in sections.items() if name.startswith("testenv")}
    for settings in (read(files, "", "tox.toml"), at(read(files, "", "pyproject.toml"), "tool", "tox")):
        environments |= table(settings, "env")
    for name, environment in environments.items():
        packages = [re.sub(r"\{tox(inidir|_root)\}/|\s+#.*", "", line) for line in strings(at(environment, "deps"))]
        usable = [line for line in packages if not re.search(r"^#|: |[{]", line)]
        yield from _listed((line.words for line in tox_lines(table(environment))), name, usable)


def _by_nox(files: Files) -> Iterator[ListedCommand]:
    source = files.text("noxfile.py")
    for name in nox_sessions(source):
        session = re.compile(re.escape(name))
        installed = [words for words, _ in nox_calls(source, "install", session)]
        packages = [word for words in installed if not any(each.startswith("-") for each in words) for word in words]
        yield from _listed((words for words, _ in nox_calls(source, "run", session)), name, packages)


def _by_pre_commit(files: Files) -> Iterator[ListedCommand]:
    # A hook that is pinned to a commit has its release in a comment.
    text = re.sub(r"rev: +\S+ +# +frozen: +", "rev: ", files.text(".pre-commit-config.yaml"))
    settings = parsed(text)
    for repository in tables(at(settings, "repos")):
        for hook in tables(repository.get("hooks")):
            if strings(hook.get("stages")) != ["manual"]:
                yield from _of_hook(hook, str(repository.get("rev", "")), table(settings))


def _of_hook(hook: dict[str, object], revision: str, settings: dict[str, object]) -> Iterator[ListedCommand]:
    name = str(hook.get("id"))
    packages = strings(hook.get("additional_dependencies"))
    kinds = [*strings(hook.get("types")), *strings(hook.get("types_or"))]
    of_kind = "|".join(_FILE_TYPES[kind] for kind in kinds if kind in _FILE_TYPES)
    command = str(hook.get("entry") or _HOOKS.get(name, ""))
    if name in _HOOKS:
        of_kind = _PYTHON_FILES
    if name in _HOOKS and re.fullmatch(r"v?\d+(\.\d+)+", revision):
        packages.append(f"{_HOOKS[name].split()[0]}=={revision.removeprefix('v')}")
    arguments = strings(hook.get("args", _DEFAULT_ARGUMENTS.get(name)))
    patterns = (of_kind, *(str(each.get("files", "")) for each in (hook, settings)))
    if hook.get("pass_filenames") == "false":
        patterns = ()
    excluded = tuple(str(each["exclude"]) for each in (hook, settings) if each.get("exclude"))
    for line in lines_of(f"{command} {shlex.join(arguments)}" * bool(command), {}):
        yield ListedCommand(tuple(line.words), name, tuple(packages), patterns, excluded)
