"""Writes `telos-uv`, the script with which a `setup` installs a Python project. Each tree gets its own."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import tomli_w

from telos.languages.manifests import at, read, strings, table, under, within
from telos.workspace.git.objects import Files
from telos.workspace.sandbox.needs import Installer

from .idle_tools import idle_tools
from .interpreter import interpreter_for
from .locks import pins_of
from .other_managers import Translation, translated
from .rules import INSTALLER
from .wanted import FOR_TESTS, Wanted, also_in_tox, named, wanted_for_tests

_PRELUDE = Path(__file__).with_name("uv_prelude.sh")
# The prelude sets this to the folder that holds the script's own files.
_LISTS = '"$lists"'
_INSTALL = "uv pip install --python .venv/bin/python"


def is_installable(files: Files, folder: str) -> bool:
    project = read(files, folder, "pyproject.toml")
    if at(project, "tool", "poetry", "package-mode") is False or at(project, "tool", "uv", "package") is False:
        return False
    return bool(
        at(project, "project")
        or at(project, "build-system")
        or "setup(" in files.text(within(folder, "setup.py"))
        or at(read(files, folder, "setup.cfg"), "metadata", "name")
    )


def setup(files: Files, folder: str) -> str:
    """Empty for a project that declares nothing."""
    is_declared = (
        is_installable(files, folder)
        or is_managed_by_uv(files, folder)
        or at(read(files, folder, "pyproject.toml"), "project")
        or wanted_for_tests(files, folder) != Wanted()
        or translated(files, folder, ()) != Translation()
    )
    if is_declared:
        return INSTALLER
    return ""


def installer_for_tests(files: Files, folder: str) -> Installer:
    """For a suite that runs nothing but its Python tests."""
    return installer(files, folder, idle_tools(files, folder))


def installer(files: Files, folder: str, left_out: Sequence[str] = ()) -> Installer:
    python = interpreter_for(files, folder)
    lists: dict[str, str] = {}
    steps = [*_own_uv(files, folder), f"uv venv --quiet --no-project --python {shlex.quote(python)} .venv"]
    if is_managed_by_uv(files, folder):
        steps += _by_sync(files, folder, lists, left_out)
    else:
        steps += _by_pip_interface(files, folder, lists)
    script = _PRELUDE.read_text() + "".join(f"{step}\n" for step in steps)
    return Installer(script, lists, programs=tuple(filter(posixpath.isabs, [python])), search=(".venv/bin",))


def is_managed_by_uv(files: Files, folder: str) -> bool:
    has_lock = bool(files.text(within(folder, "uv.lock")))
    return has_lock or at(read(files, folder, "pyproject.toml"), "tool", "uv", "workspace") is not None


def _own_uv(files: Files, folder: str) -> Iterator[str]:
    """A project may accept only some versions of uv, and ours then fetches one of those."""
    settings = table(read(files, folder, "pyproject.toml"), "tool", "uv") | table(read(files, folder, "uv.toml"))
    for version in strings(settings.get("required-version")):
        if version[0].isdigit():
            version = f"=={version}"
        yield f"use_uv {shlex.quote('uv' + version)}"


def _by_sync(files: Files, folder: str, lists: dict[str, str], left_out: Sequence[str]) -> list[str]:
    """The default groups are installed too, as `uv run` would."""
    wanted = wanted_for_tests(files, folder)
    project = read(files, folder, "pyproject.toml")
    offered = {name for member in _members(files, folder) for name in table(member, "project", "optional-dependencies")}
    extras = {*named(offered, FOR_TESTS), *offered.intersection(wanted.extras)}
    groups = {name for member in _members(files, folder) for name in table(member, "dependency-groups")}
    options = [
        *_each("--extra", sorted(extras)),
        *_each("--group", sorted({*named(groups, FOR_TESTS), *wanted.groups})),
        *_each("--no-install-package", left_out),
    ]
    sync = f"uv sync --python .venv/bin/python --all-packages {' '.join(options)}"
    # A list that the lock does not cover counts only where the project has no group to put it in.
    unlocked = Wanted()
    if not groups and not at(project, "tool", "uv", "dev-dependencies"):
        unlocked = Wanted(lines=wanted.lines, files=[path for path in wanted.files if "test" in path or "dev" in path])
    return [sync, f"{_INSTALL} {' '.join(['pytest', *_for_lists(unlocked, lists)])}"]


def _members(files: Files, folder: str) -> list[object]:
    """The manifests of the project and of its workspace's members."""
    root = read(files, folder, "pyproject.toml")
    patterns = [posixpath.normpath(each) for each in strings(at(root, "tool", "uv", "workspace", "members"))]
    folders = [posixpath.dirname(path) for path in under(files, folder) if path.endswith("/pyproject.toml")]
    own = [name for name in folders if any(_matches(name, pattern) for pattern in patterns)]
    return [root, *(read(files, within(folder, name), "pyproject.toml") for name in own)]


def _matches(folder: str, pattern: str) -> bool:
    return fnmatchcase(folder, pattern) and ("**" in pattern or folder.count("/") == pattern.count("/"))


def _by_pip_interface(files: Files, folder: str, lists: dict[str, str]) -> list[str]:
    wanted = wanted_for_tests(files, folder)
    translation = translated(files, folder, wanted.extras)
    install = " ".join([_INSTALL, *_indexes(translation), *_pins(files, folder, lists)])
    parts = ["pytest", *_for_lists(wanted, lists), *_for_translation(translation, folder, lists)]
    parts += _each("--group", wanted.groups)
    steps = []
    if files.text(within(folder, "pylock.toml")):
        steps.append(f"{_INSTALL} -r pylock.toml")
    project, *without_building = _for_project(files, folder, wanted.extras)
    together = f"{install} {' '.join([*parts, project])}"
    # Lists that disagree are installed in turn. The project comes last, so that no released copy takes its place.
    in_turn = [f"{install} {part}" for part in parts]
    if project:
        in_turn.append(" || ".join(f"{install} {each}" for each in (project, *without_building)))
    steps += [f"{together} || {{", *in_turn, "}"]
    if optional := _optional(files, folder, wanted, lists):
        steps.append(f"{install} {' '.join(optional)} || true")
    return steps


def _optional(files: Files, folder: str, wanted: Wanted, lists: dict[str, str]) -> list[str]:
    """The arguments for packages that the tests can do without. A lock file has the last word on what is installed."""
    if pins_of(files, folder).constraints or files.text(within(folder, "pylock.toml")):
        return []
    more = also_in_tox(files, folder, wanted)
    if more == Wanted():
        return []
    # The project is named again, so that no released copy takes its place.
    project, *_ = _for_project(files, folder, [*wanted.extras, *more.extras])
    return [*_listed("-r", "optional.txt", more.lines, lists), project]


def _for_project(files: Files, folder: str, extras: Sequence[str]) -> list[str]:
    """The arguments that install the project, and then those for one of which no package can be built."""
    project = read(files, folder, "pyproject.toml")
    ways = []
    if is_installable(files, folder):
        target = "."
        if extras:
            target = f".[{','.join(extras)}]"
        ways.append(f"-e {shlex.quote(target)}")
    if at(project, "project", "name"):
        optional = table(project, "project", "optional-dependencies")
        ways.append(" ".join(["-r pyproject.toml", *_each("--extra", [name for name in extras if name in optional])]))
    elif ways and at(project, "tool", "poetry"):
        ways.append("pytest")
    return ways or [""]


def _each(option: str, values: Sequence[str]) -> list[str]:
    return [f"{option}={shlex.quote(value)}" for value in values]


def _listed(option: str, name: str, lines: Sequence[str], lists: dict[str, str]) -> list[str]:
    """The argument that names a new file with these lines."""
    if not lines:
        return []
    lists[name] = "".join(f"{line}\n" for line in lines)
    return [f"{option} {_LISTS}/{name}"]


def _for_lists(wanted: Wanted, lists: dict[str, str]) -> list[str]:
    return [*_each("--requirements", wanted.files), *_listed("-r", "listed.txt", wanted.lines, lists)]


def _pins(files: Files, folder: str, lists: dict[str, str]) -> list[str]:
    pins = pins_of(files, folder)
    constraints = _listed("-c", "locked.txt", pins.constraints, lists)
    return [*constraints, *_listed("--overrides", "commits.txt", pins.overrides, lists)]


def _indexes(translation: Translation) -> list[str]:
    asked = list(dict.fromkeys(translation.asked))
    if translation.replaces_public:
        return [*_each("--index", asked[:-1]), *_each("--default-index", asked[-1:])]
    return _each("--index", asked)


def _for_translation(translation: Translation, folder: str, lists: dict[str, str]) -> list[str]:
    """Only a manifest can bind a package to one index, so those that are bound are listed in one."""
    inner = [posixpath.relpath(path, folder or ".") for path in translation.folders]
    arguments = _each("--editable", inner) + _listed("-r", "translated.txt", translation.requirements, lists)
    if translation.bound:
        bound = [line for line in translation.requirements if _name_in(line) in translation.bound]
        indexes = [{"name": name, "url": url, "explicit": True} for name, url in translation.urls.items()]
        sources = {package: {"index": index} for package, index in translation.bound.items()}
        manifest = {
            "project": {"name": "telos-wanted", "version": "0", "dependencies": bound},
            "tool": {"uv": {"package": False, "index": indexes, "sources": sources}},
        }
        arguments += _listed("-r", "pyproject.toml", [tomli_w.dumps(manifest)], lists)
    # They are one argument, so that no bound package is ever asked for without its index.
    return [" ".join(arguments)] * bool(arguments)


def _name_in(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]
