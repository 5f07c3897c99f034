"""Says to uv what Poetry's, Pipenv's and PDM's own tables say: which packages, and from where."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from packaging.utils import canonicalize_name

from telos.languages.manifests import at, read, strings, table, tables, within
from telos.workspace.git.objects import Files

from .dependencies import declared
from .wanted import FOR_TESTS, FOR_WORK, named

_Table = dict[str, object]
_PROJECT_ROOT = "${PROJECT_ROOT}"


@dataclass
class Translation:
    requirements: list[str] = field(default_factory=list)
    # Folders of the tree to install editable, from the repository's root.
    folders: list[str] = field(default_factory=list)
    # The URL of each index by its name, and the name of the one index that may supply a package.
    urls: dict[str, str] = field(default_factory=dict)
    bound: dict[str, str] = field(default_factory=dict)
    # The indexes to ask for any other package, in order. The public one is asked last, unless it is replaced.
    asked: list[str] = field(default_factory=list)
    replaces_public: bool = False


def translated(files: Files, folder: str, extras: Sequence[str]) -> Translation:
    found = Translation()
    project = read(files, folder, "pyproject.toml")
    poetry = table(project, "tool", "poetry")
    groups = table(poetry, "group")
    chosen = named(groups, FOR_TESTS) or named(groups, FOR_WORK)
    optional = {canonicalize_name(name) for extra in extras for name in strings(at(poetry, "extras", extra))}
    _add_poetry_sources(found, poetry)
    for packages in (table(poetry, "dev-dependencies"), *(table(groups, name, "dependencies") for name in chosen)):
        _add_packages(found, folder, packages, optional)
    _add_packages(found, folder, table(poetry, "dependencies"), optional)
    _add_pipfile(found, folder, table(read(files, folder, "Pipfile")))
    _add_pdm_sources(found, table(project, "tool", "pdm"), files, folder)
    # A path dependency may name private packages of its own. The list grows while it is read.
    for inner in found.folders:
        inner_poetry = table(read(files, inner, "pyproject.toml"), "tool", "poetry")
        _add_poetry_sources(found, inner_poetry)
        _add_packages(found, inner, table(inner_poetry, "dependencies"), set())
    return found


def _add_poetry_sources(found: Translation, poetry: _Table) -> None:
    sources = tables(poetry.get("source"))
    _add_urls(found, sources)
    asked = [source for source in sources if source.get("priority") != "explicit"]
    first = [source for source in asked if _is_primary(source)]
    names_the_public_one = any("url" not in source for source in asked)
    if first and not names_the_public_one and not found.asked:
        found.replaces_public = True
    ordered = [*first, *(source for source in asked if source not in first)]
    found.asked += [str(source["url"]) for source in ordered if "url" in source]


def _is_primary(source: _Table) -> bool:
    return source.get("priority", "primary") in ("default", "primary") and not source.get("secondary")


def _add_pipfile(found: Translation, folder: str, pipfile: _Table) -> None:
    sources = tables(pipfile.get("source"))
    _add_urls(found, sources)
    if sources and "url" in sources[0]:
        found.asked.append(str(sources[0]["url"]))
        found.replaces_public = True
    for name in ("packages", "dev-packages"):
        _add_packages(found, folder, table(pipfile, name), set())


def _add_pdm_sources(found: Translation, pdm: _Table, files: Files, folder: str) -> None:
    """PDM would merge the public index with these. Asking it last keeps it from shadowing a private package."""
    sources = [source for source in tables(pdm.get("source")) if "url" in source]
    _add_urls(found, sources)
    found.asked += [str(source["url"]) for source in sorted(sources, key=lambda source: source.get("name") == "pypi")]
    found.replaces_public |= any(source.get("name") == "pypi" for source in sources)
    for source in sources:
        for pattern in strings(source.get("include_packages")):
            for name in _declared_by_the_project(files, folder):
                if fnmatchcase(name, canonicalize_name(pattern)):
                    found.requirements.append(name)
                    found.bound.setdefault(name, str(source.get("name")).lower())


def _declared_by_the_project(files: Files, folder: str) -> list[str]:
    return sorted({re.split(r"[^\w.-]", spelling)[0] for spelling in declared(files, folder)})


def _add_urls(found: Translation, sources: list[_Table]) -> None:
    for source in sources:
        if "url" in source:
            found.urls.setdefault(str(source.get("name")).lower(), str(source["url"]))


def _add_packages(found: Translation, folder: str, packages: _Table, optional: Set[str]) -> None:
    for name, entry in _entries(packages):
        if name == "python" or (entry.get("optional") and name not in optional):
            continue
        path = str(entry.get("path", ""))
        if path and not path.endswith((".whl", ".gz", ".zip")):
            if within(folder, path) not in found.folders:
                found.folders.append(within(folder, path))
            continue
        found.requirements.append(_requirement(name, entry))
        index = str(entry.get("source") or entry.get("index") or "").lower()
        if index and (index != "pypi" or index in found.urls):
            found.bound.setdefault(name, index)


def _entries(packages: _Table) -> Iterator[tuple[str, _Table]]:
    """A package may have one entry for each kind of machine."""
    for name, entry in packages.items():
        if isinstance(entry, str):
            entry = {"version": entry}
        for own in tables(entry) or tables([entry]):
            yield canonicalize_name(name), own


def _requirement(name: str, entry: _Table) -> str:
    if extras := strings(entry.get("extras")):
        name += f"[{','.join(extras)}]"
    wanted = _specifier(str(entry.get("version", "*")))
    if location := location_of(entry):
        wanted = f" @ {location} "
    if markers := _markers(entry):
        return f"{name}{wanted}; {markers}"
    return f"{name}{wanted}".strip()


def location_of(entry: _Table) -> str:
    """The URL of a package that is in no index."""
    location = str(entry.get("url") or entry.get("file") or entry.get("path") or "")
    if "git" in entry:
        repository = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", str(entry["git"]).removeprefix("git+"))
        revisions = [str(entry[key]) for key in ("revision", "rev", "ref", "tag", "branch") if key in entry]
        location = "@".join([f"git+{repository}", *revisions[:1]])
    elif location and "://" not in location:
        location = f"file://{_PROJECT_ROOT}/{location}"
    if location and "subdirectory" in entry:
        location += f"#subdirectory={entry['subdirectory']}"
    return location


def _specifier(constraint: str) -> str:
    """Poetry's `^1.2`, `~1.2` and bare versions in the standard's words. Of several alternatives it is the last."""
    last = constraint.split("|")[-1]
    clauses = []
    for operator, version in re.findall(r"([<>=!~^]*)\s*(\d[^\s,]*)", last):
        series = re.match(r"(0\.)*\d+", version)
        if operator == "~":
            series = re.match(r"\d+(\.\d+)?", version)
        if operator in ("^", "~") and series:
            clauses += [f">={version}", f"=={series[0]}.*"]
        elif operator in ("", "="):
            clauses.append(f"=={version}")
        else:
            clauses.append(operator + version)
    return ",".join(clauses)


def _markers(entry: _Table) -> str:
    markers = [f"({marker})" for marker in strings(entry.get("markers"))]
    markers += [f"sys_platform == '{platform}'" for platform in strings(entry.get("platform"))]
    for operator, version in re.findall(r"([<>=!~]+)([^,]+)", _specifier(str(entry.get("python", "")))):
        if version.count(".") == 1:
            markers.append(f"python_version {operator} '{version}'")
        else:
            markers.append(f"python_full_version {operator} '{version}'")
    return " and ".join(markers)


def python_range(project: object) -> str:
    """The versions of Python that Poetry's table allows."""
    return _specifier(str(at(project, "tool", "poetry", "dependencies", "python") or "").split("|")[0])
