"""Chooses the extras, groups and lists of packages that a Python project's tests need."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from telos.languages.manifests import at, read, strings, table, under, within
from telos.workspace.git.objects import Files

from .dependencies import setup_arguments
from .noxfiles import nox_calls
from .rules import is_requirements

FOR_TESTS = re.compile(r"(unit[-_]?)?test(s|ing)?|pytest")
FOR_WORK = re.compile(r"dev(el(op(ment)?)?)?")
_FOR_RUNNING = re.compile("|base|main|common|prod(uction)?")
# A line for only some of tox's environments, or one with a substitution.
_NOT_FOR_EVERY_RUN = re.compile(r": |[{]")
_FROM_AN_INDEX = re.compile(r"\w[^/@{]*")
# A line for the environments that try an optional package, such as `pytz: pytz`, or for all but some.
_FOR_A_FEATURE = re.compile(r"(?i)([\w.]+): +(?=\1(?![\w.-]))|!\w+: +")


@dataclass
class Wanted:
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    # Requirements files, from the project's folder.
    files: list[str] = field(default_factory=list)
    # Lines as a requirements file has them.
    lines: list[str] = field(default_factory=list)


def wanted_for_tests(files: Files, folder: str) -> Wanted:
    """What is named for tests, else what tox or nox installs, else what is named for development."""
    by_tox = _by_tox(files, folder)
    found = _named_for(files, folder, FOR_TESTS)
    if found == Wanted():
        found = Wanted([], by_tox.groups, by_tox.files, by_tox.lines)
    if found == Wanted():
        found = _by_nox(files, folder)
    if found == Wanted():
        found = _named_for(files, folder, FOR_WORK)
    found.extras = sorted({*found.extras, *by_tox.extras})
    found.files[:0] = _requirements_files(files, folder, _FOR_RUNNING)
    found.lines += strings(setup_arguments(files.text(within(folder, "setup.py"))).get("tests_require"))
    return found


def also_in_tox(files: Files, folder: str, wanted: Wanted) -> Wanted:
    """What tox installs beyond that. Without it, some tests are skipped or do not load."""
    tox = tox_settings(files, folder)
    lines = [*_by_tox(files, folder).lines, *_for_features(strings(tox.get("deps")))]
    extras = [name for name in _for_features(strings(tox.get("extras"))) if name in _extras(files, folder)]
    return Wanted(
        extras=[name for name in extras if name not in wanted.extras],
        lines=[line for line in lines if line not in (*wanted.lines, "pytest") and _FROM_AN_INDEX.fullmatch(line)],
    )


def _for_features(lines: Iterable[str]) -> list[str]:
    return [line[match.end() :] for line in lines if (match := _FOR_A_FEATURE.match(line))]


def named(names: Iterable[str], purpose: re.Pattern[str]) -> list[str]:
    return [name for name in names if purpose.fullmatch(name)]


def _named_for(files: Files, folder: str, purpose: re.Pattern[str]) -> Wanted:
    project = read(files, folder, "pyproject.toml")
    return Wanted(
        sorted(set(named(_extras(files, folder), purpose))),
        named(table(project, "dependency-groups"), purpose),
        _requirements_files(files, folder, purpose),
        _listed_by_tools(project, purpose),
    )


def _extras(files: Files, folder: str) -> list[str]:
    project = read(files, folder, "pyproject.toml")
    offered = [
        *table(project, "project", "optional-dependencies"),
        *table(project, "tool", "poetry", "extras"),
        *table(read(files, folder, "setup.cfg"), "options.extras_require"),
    ]
    source = files.text(within(folder, "setup.py"))
    if "extras_require" in source:
        offered += re.findall(r"""["']?(\w+)["']?\]?\s*[:=]""", source)
    return offered


def _requirements_files(files: Files, folder: str, purpose: re.Pattern[str]) -> list[str]:
    """Those whose path, less the word itself, names that purpose."""
    nearby = (path for path in under(files, folder) if path.endswith(".txt") and path.count("/") <= 1)
    return [path for path in nearby if is_requirements(path) and purpose.fullmatch(_purpose_of(path))]


def _purpose_of(path: str) -> str:
    return re.sub(r"requirements|\breqs\b|\.txt$", "", path).strip("/_.-")


def _listed_by_tools(project: object, purpose: re.Pattern[str]) -> list[str]:
    """Hatch, PDM and uv keep such lists in tables of their own."""
    pdm = table(project, "tool", "pdm", "dev-dependencies")
    hatch = table(project, "tool", "hatch", "envs")
    lists = [pdm[name] for name in named(pdm, purpose)]
    environments = [*named(hatch, purpose), "hatch-test"]
    if purpose is FOR_WORK:
        environments[-1] = "default"
        lists.append(at(project, "tool", "uv", "dev-dependencies"))
    lists += [at(hatch, name, key) for name in environments for key in ("dependencies", "extra-dependencies")]
    return [line.replace("{root:uri}", "file://${PROJECT_ROOT}") for each in lists for line in strings(each)]


def tox_settings(files: Files, folder: str) -> dict[str, object]:
    """Those of tox's usual environment, from whichever file holds them."""
    return (
        table(read(files, folder, "tox.ini"), "testenv")
        or table(read(files, folder, "setup.cfg"), "testenv")
        or table(read(files, folder, "tox.toml"), "env_run_base")
        or table(read(files, folder, "pyproject.toml"), "tool", "tox", "env_run_base")
    )


def _by_nox(files: Files, folder: str) -> Wanted:
    """The packages that the sessions for tests spell out."""
    found = Wanted()
    for words, _ in nox_calls(files.text(within(folder, "noxfile.py")), "install"):
        for previous, word in zip(["", *words], words, strict=False):
            if previous == "-r":
                found.files.append(word)
            elif word[:1].isalpha() and not previous.startswith("-"):
                found.lines.append(word)
    return found


def _by_tox(files: Files, folder: str) -> Wanted:
    project = read(files, folder, "pyproject.toml")
    tox = tox_settings(files, folder)
    found = Wanted(
        [name for name in _names(tox.get("extras")) if name in _extras(files, folder)],
        [name for name in _names(tox.get("dependency_groups")) if name in table(project, "dependency-groups")],
    )
    for written in strings(tox.get("deps")):
        line = re.sub(r"\{tox(inidir|_root)\}/", "", written)
        if _NOT_FOR_EVERY_RUN.search(line) or line.startswith(("#", "-c")):
            continue
        if line.startswith("-r"):
            found.files.append(line.removeprefix("-r").strip())
        else:
            found.lines.append(line)
    return found


def _names(value: object) -> list[str]:
    return [name for line in strings(value) for name in re.split(r"\s*,\s*", line)]
