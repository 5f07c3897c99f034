"""Python's file names, runners and settings. Pure."""

import re
import tomllib
from collections.abc import Set
from typing import Any

from telos.languages.language import Language, Runner, Steering
from telos.languages.settings import shown_parts

INSTALLER = "telos-uv"
# The folder of the home in which `probe/telos_bytecode.py` keeps what it compiles.
BYTECODE = ".cache/telos-bytecode"

_NO_INSTALLER = re.compile(
    r"ruff|black|isort|mypy|(based)?pyright|ty|pylint|pytest|coverage|codespell|towncrier|commitizen|bump-?(my-)?version"
)
_REQUIREMENTS = r"(?i:[^/]*(requirements|constraints)[^/]*|(requirements|reqs)[^/]*/[^/]+)\.(txt|in)"
_LOADS_A_PLUGIN = re.compile(r"(?m)^.*(pytest11|sitecustomize|\.pth\b|\b(pytest|pluggy)\s*@).*$")
_FLOOR = re.compile(r"(?m)^(fail_under *= *)(\d+(?:\.\d+)?)(?=\s*$)")


def is_requirements(path: str) -> bool:
    return re.search(f"(^|/){_REQUIREMENTS}$", path) is not None


def _steering_parts(name: str, text: str, tools: Set[str]) -> str:
    plugins = [match[0].strip() for match in _LOADS_A_PLUGIN.finditer(text)]
    if name == "pyproject.toml":
        return shown_parts(_tables(tomllib.loads(text), tools) | {"plug-ins": plugins})
    if name != "setup.py":
        return shown_parts(_sections(text, tools) | {"plug-ins": plugins})
    # A plug-in is code, so all of the file that names one counts.
    if plugins:
        return text
    return ""


def _tables(data: dict[str, Any], tools: Set[str]) -> dict[str, Any]:
    tool = data.get("tool", {})
    return {f"tool.{name}": tool.get(name) for name in tools} | {
        "entry points": data.get("project", {}).get("entry-points", {}).get("pytest11"),
        "poetry plug-ins": tool.get("poetry", {}).get("plugins", {}).get("pytest11"),
        "backend-path": data.get("build-system", {}).get("backend-path"),
    }


def _sections(text: str, tools: Set[str]) -> dict[str, Any]:
    pieces = re.split(r"(?m)^\[([^\]\n]*)\]", text)
    sections: dict[str, Any] = {}
    for title, body in zip(pieces[1::2], pieces[2::2], strict=True):
        tool = re.split(r"[-:.]", title.removeprefix("tool:"))[0]
        if tool in tools or "pytest11" in body:
            sections.setdefault(title, []).extend(line for line in body.splitlines() if line.strip())
    return sections


def _with_old_floor(before: str, after: str) -> str:
    """Undoes the raising of a floor on coverage."""
    old = _FLOOR.findall(before)
    new = _FLOOR.findall(after)
    if len(old) == len(new) == 1 and float(new[0][1]) > float(old[0][1]):
        return _FLOOR.sub("".join(old[0]), after)
    return after


def _what_installs(name: str, text: str) -> str:
    """The project's own version is left out, since `versions.py` puts that right for each tree."""
    if name == "uv.lock":
        return re.sub(r'(?m)^version = ".*"\r?\n(?=source = \{ (editable|virtual) =)', "", text)
    if name in ("setup.py", "setup.cfg"):
        return re.sub(r"""(?m)(?<![\w.-])_*version_* *= *["']?\d[\w.+!-]*""", "", text)
    if name != "pyproject.toml":
        return text
    data = tomllib.loads(text)
    tools = data.get("tool", {})
    for holder in (data.get("project", {}), tools.get("poetry", {})):
        holder.pop("version", None)
    data["tool"] = {tool: settings for tool, settings in tools.items() if not _NO_INSTALLER.fullmatch(tool)}
    return shown_parts(data)


_RUNNER = Runner(
    "runner",
    is_instrumented=True,
    traces_in_memory=True,
    takes_trials=True,
    forks_trials=True,
    can_split=True,
    caches=(BYTECODE,),
)
LANGUAGE = Language(
    suffixes=(".py",),
    runners={"pytest": _RUNNER, "unittest": _RUNNER},
    test_name=r"test_[^/]*\.py|tests?\.py|[^/]*_tests?\.py",
    helper_name=r"conftest\.py",
    manifest_path=(
        r"(pyproject|tox|hatch|uv|poetry|pylock(\.[^/]*)?)\.toml|setup\.(py|cfg)|tox\.ini|pip\.conf|Pipfile"
        rf"|(uv|poetry|pdm|Pipfile)\.lock|\.python-version|environment\.ya?ml|{_REQUIREMENTS}"
    ),
    steering=Steering(
        name=r"conftest\.py|\.?pytest\.(ini|toml)|(site|user)customize\.py|.*\.pyc|pyvenv\.cfg",
        folder=r"((site|user)customize|site-packages|\.venv)/|entry_points\.txt$(?<=-info/entry_points\.txt)",
        at_root=r"(src/)?((_?pytest|pluggy|unittest)(\.py$|/)|[^/]*\.pth$)",
        tools=("pytest",),
        settings_of={"nox": r"noxfile\.py"},
        mixed_name=r"pyproject\.toml|setup\.(cfg|py)|tox\.ini",
        parts=_steering_parts,
        without_tightening=_with_old_floor,
    ),
    inline_test_marks=(">>> ", "def test"),
    helper_source=(
        r"^(import|from) (pytest|unittest|hamcrest)\b"
        r"|\bdef (assert|check|expect|verify)\w*\(.*:\n(.*\n){0,9}? +assert "
        # A function of the code seldom ends with an assertion.
        r"|^    assert .*\n*(^\S|\Z)"
    ),
    program_name=r"(.*/)?(python|pytest)[^/]*|.*venv/.*",
    programs=("python3", "python"),
    install_marks=("pyvenv.cfg", "conda-meta", "lib/python*/os.py", "lib/pypy*"),
    installer=INSTALLER,
    what_installs=_what_installs,
    reads_tags=(
        r"(?i)setuptools[-_.]scm|use_scm_version|hatch[-_]vcs|flit[-_]scm|versioneer|versioningit|dunamai|\bpbr\b"
        r"""|dynamic[-_]versioning|git[-_]versioning|vcs[-_]versioning|source *= *["']scm["']"""
    ),
    downloads=(".cache/uv", ".cache/pip"),
    unreachable=(
        r"Failed to (fetch|download `)|Git operation failed|could not be queried|returned a 40[13]"
        r"|references an undeclared index|No interpreter found for|No download found for"
    ),
)
