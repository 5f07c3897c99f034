"""Writes the `setup` line for a Python project. It reads the lists of packages when it runs, so edits to them count."""

import re
import shlex
from collections.abc import Iterable

from telos.languages.manifests import at, read, strings, table, under, within
from telos.workspace.git.objects import Files

from .dependencies import setup_arguments
from .rules import is_requirements

_INSTALL = ".venv/bin/pip install -q"
# Steers every later pip to the sources that the project names. A change may add one, so every line has this step.
_SOURCES = '.venv/bin/python -I "$TELOS_PIP"'
_LIST = ".venv/wanted.txt"
_TOML = "import tomllib; t = tomllib.load(open({file!r}, 'rb')); "
# Poetry's `^1.2` and `~1.2`, and its bare versions, in the words that pip knows.
_TABLES = (
    "import re; "
    "spec = lambda v: re.sub(r'^(?=\\d)', '==', re.sub(r'~(\\d+(\\.\\d+)?)(\\S*)', r'>=\\1\\3,==\\1.*', "
    "re.sub(r'\\^((0\\.)*\\d+)(\\S*)', r'>=\\1\\3,==\\1.*', v.split('|')[-1].strip()))).lstrip('*'); "
    "full = lambda v: v if type(v) is dict else v[-1] if type(v) is list else dict(version=v); "
    "print(*(n + str(v.get('extras', [])).replace(chr(39), '') + spec(v.get('version', '*')) "
    "+ (';' + v['markers'] if 'markers' in v else '') "
    "for d in [{tables}] for n, v in zip(d, map(full, d.values())) if n != 'python' and 'path' not in v), sep='\\n')"
)
# Lines for one tox environment (`py38: x`) or with a substitution are left out. `-r` is from the list's own folder.
_TOX = (
    "import configparser, re; c = configparser.RawConfigParser(strict=False); c.read('tox.ini'); "
    "print(*(re.sub(r'^(-[rc]) *', r'\\1 ../', d) "
    "for d in c.get('testenv', 'deps', fallback='').replace('{toxinidir}/', '').splitlines() "
    "if not re.search(r': |[{]', d)), sep='\\n')"
)
_FOR_TESTS = re.compile(r"(unit[-_]?)?test(s|ing)?|pytest")
_FOR_WORK = re.compile(r"dev(el(op(ment)?)?)?")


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
    project = read(files, folder, "pyproject.toml")
    tox = table(read(files, folder, "tox.ini"), "testenv")
    extras, groups, requirements, programs = _for_tests(files, folder, project, tox)
    requirements = [*_requirements(files, folder, re.compile("|base|main|common|prod(uction)?")), *requirements]
    programs += _poetry_and_pipfile(files, folder, project)
    installable = is_installable(files, folder)
    own = _own_dependencies(project, extras)
    if not (installable or groups or requirements or programs or own):
        return ""
    steps = ["python3 -m venv .venv"]
    if groups:
        steps.append(f"{_INSTALL} 'pip>=25.1'")
    steps += [_SOURCES, *_install_for_tests(files, folder, requirements, groups), *map(_install_printed, programs)]
    # The project comes last, so that no released copy of it, pulled in by a tool, takes its place.
    if installable:
        steps.append(_install_project(project, extras, own))
    elif own:
        steps.append(_install_printed(own))
    return " && ".join(steps)


def _install_for_tests(files: Files, folder: str, requirements: list[str], groups: list[str]) -> list[str]:
    group_options = [word for group in groups for word in ("--group", group)]
    # One hashed requirement makes pip demand a hash of every other in the same command.
    if any("--hash=" in files.text(within(folder, path)) for path in requirements):
        steps = [f"{_INSTALL} -r {shlex.quote(path)}" for path in requirements]
        return [*steps, f"{_INSTALL} {shlex.join(['pytest', *group_options])}"]
    wanted = ["pytest", *strings(setup_arguments(files.text(within(folder, "setup.py"))).get("tests_require"))]
    wanted += [word for path in requirements for word in ("-r", path)]
    return [f"{_INSTALL} {shlex.join([*wanted, *group_options])}"]


def _install_project(project: object, extras: list[str], own: str) -> str:
    target = "."
    if extras:
        target = f".[{','.join(extras)}]"
    editable = f"{_INSTALL} -e {shlex.quote(target)}"
    if not _may_not_build(project):
        return editable
    fallback = "true"
    if own:
        fallback = _install_printed(own)
    return f"{{ {editable} || {{ {fallback}; }}; }}"


def _for_tests(
    files: Files, folder: str, project: object, tox: dict[str, object]
) -> tuple[list[str], list[str], list[str], list[str]]:
    """Extras, groups, requirements files and printed lists. Those for development count only if none is for tests."""
    source = files.text(within(folder, "setup.py"))
    offered = [
        *table(project, "project", "optional-dependencies"),
        *table(project, "tool", "poetry", "extras"),
        *table(read(files, folder, "setup.cfg"), "options.extras_require"),
    ]
    if "extras_require" in source:
        offered += re.findall(r"""["']?(\w+)["']?\]?\s*[:=]""", source)
    by_tox = [name for line in strings(tox.get("extras")) for name in re.split(r"\s*,\s*", line) if name in offered]
    for names in (_FOR_TESTS, _FOR_WORK):
        extras = sorted({*by_tox, *_named(offered, names)})
        groups = _named(table(project, "dependency-groups"), names)
        requirements = _requirements(files, folder, names)
        programs = []
        if lists := _lists(project, names):
            programs.append(_print_lists(lists))
        if groups or requirements or programs or _named(offered, names):
            return extras, groups, requirements, programs
        if tox.get("deps"):
            return extras, [], [], [_TOX]
    return by_tox, [], [], []


def _named(names: Iterable[str], pattern: re.Pattern[str]) -> list[str]:
    return [name for name in names if pattern.fullmatch(name)]


def _requirements(files: Files, folder: str, purpose: re.Pattern[str]) -> list[str]:
    """The requirements files whose path, less the word itself, names that purpose."""
    return [
        path
        for path in under(files, folder)
        if path.endswith(".txt")
        and path.count("/") <= 1
        and is_requirements(path)
        and purpose.fullmatch(re.sub(r"requirements|\breqs\b|\.txt$", "", path).strip("/_.-"))
    ]


def _lists(project: object, purpose: re.Pattern[str]) -> list[tuple[str, ...]]:
    """Where hatch, pdm and uv keep such lists."""
    pdm = ("tool", "pdm", "dev-dependencies")
    hatch = ("tool", "hatch", "envs")
    environments = _named(table(project, *hatch), purpose)
    if purpose is _FOR_TESTS:
        environments.append("hatch-test")
    else:
        environments.append("default")
    places: list[tuple[str, ...]] = [(*pdm, name) for name in _named(table(project, *pdm), purpose)]
    places += [(*hatch, name, key) for name in environments for key in ("dependencies", "extra-dependencies")]
    if purpose is _FOR_WORK:
        places.append(("tool", "uv", "dev-dependencies"))
    return [keys for keys in places if strings(at(project, *keys))]


def _poetry_and_pipfile(files: Files, folder: str, project: object) -> list[str]:
    poetry = ("tool", "poetry")
    groups = table(project, *poetry, "group")
    places: list[tuple[str, ...]] = [(*poetry, "dependencies"), (*poetry, "dev-dependencies")]
    places += [
        (*poetry, "group", name, "dependencies") for name in _named(groups, _FOR_TESTS) or _named(groups, _FOR_WORK)
    ]
    programs = []
    for file, keys in (("pyproject.toml", places), ("Pipfile", [("packages",), ("dev-packages",)])):
        document = read(files, folder, file)
        if tables := [_lookup(key) for key in keys if isinstance(at(document, *key), dict)]:
            programs.append(_TOML.format(file=file) + _TABLES.replace("{tables}", ", ".join(tables)))
    return programs


def _own_dependencies(project: object, extras: list[str]) -> str:
    if not at(project, "project"):
        return ""
    optional = table(project, "project", "optional-dependencies")
    return _print_lists([("project", "optional-dependencies", name) for name in extras if name in optional], own=True)


def _may_not_build(project: object) -> bool:
    """An application often has a `[project]` table, yet no layout that a build backend can make a package of."""
    return bool(at(project, "project") or at(project, "tool", "poetry"))


def _print_lists(places: list[tuple[str, ...]], *, own: bool = False) -> str:
    lists = [_lookup(keys) for keys in places]
    if own:
        lists.insert(0, "t['project'].get('dependencies', [])")
    return _TOML.format(file="pyproject.toml") + f"print({', '.join('*' + each for each in lists)}, sep='\\n')"


def _lookup(keys: tuple[str, ...]) -> str:
    """The line is written for the base, and a change may remove the list."""
    return "t" + "".join(f".get({key!r}, {{}})" for key in keys)


def _install_printed(program: str) -> str:
    quoted = re.sub(r'(["$`]|\\(?=["$`\\]))', r"\\\1", program)
    return f'.venv/bin/python -c "{quoted}" > {_LIST} && {_INSTALL} -r {_LIST}'
