"""Makes pip take each package from where the project's Poetry, Pipenv, uv or PDM settings say.

pip reads none of those settings, and would ask the public index for a private package by its name. A setup runs this
file once in its new virtual environment. It installs what comes from git, a URL or a path, and leaves a start-up file
that steers each later pip of that setup, including those that pip starts for a build.
"""

from __future__ import annotations

import copy
import fnmatch
import importlib
import json
import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

# telos looks for these words in the output of a setup that failed.
UNAVAILABLE = "telos cannot get the package"
# Stands for the index that pip is set up to use.
PUBLIC = ""
_RECORD = Path(sys.prefix, "telos-sources.json")
_START = (
    "import os, sys; 'TELOS_PIP' in os.environ and (sys.argv[0] == '-m' or 'pip' in os.path.basename(sys.argv[0])) "
    "and exec(open(os.environ['TELOS_PIP']).read() + 'steer()', {'__name__': 'telos_pip'})\n"
)
_POETRY_RANKS = {"default": 0, "primary": 1, "secondary": 3, "supplemental": 3}


class PackageSources:
    def __init__(self) -> None:
        # By a package's name: pip's arguments for a package that is in no index.
        self.direct: dict[str, list[str]] = {}
        # By a pattern of names: the one index that may supply them, or None if the settings do not define it.
        self.bound: dict[str, str | None] = {}
        # For every other package, the indexes in the order in which they are asked.
        self.order = [PUBLIC]
        self.folders: list[Path] = []

    def read(self, folder: Path) -> None:
        """What is read first wins, so a project's own settings outrank those of its path dependencies."""
        if folder in self.folders:
            return
        self.folders.append(folder)
        tools = _toml(folder / "pyproject.toml").get("tool", {})
        self._poetry(folder, tools.get("poetry", {}))
        self._pipenv(folder, _toml(folder / "Pipfile"))
        self._pdm(tools.get("pdm", {}))
        self._uv(folder)

    def _poetry(self, folder: Path, poetry: Any) -> None:
        sources = poetry.get("source", [])
        ranked = [(_poetry_rank(source), _index_url(source)) for source in sources]
        is_replaced = any(rank in (0, 1) or url == PUBLIC for rank, url in ranked)
        if not is_replaced:
            ranked.append((2, PUBLIC))
        asked = [pair for pair in ranked if pair[0] >= 0]
        self._ask_in_order([url for _, url in sorted(asked, key=lambda pair: pair[0])])
        tables = [poetry.get("dependencies", {}), poetry.get("dev-dependencies", {})]
        tables += [group.get("dependencies", {}) for group in poetry.get("group", {}).values()]
        for table in tables:
            self._add_table(folder, table, sources)

    def _pipenv(self, folder: Path, pipfile: Any) -> None:
        sources = pipfile.pop("source", [])
        self._ask_in_order([_index_url(source) for source in sources[:1]])
        for table in pipfile.values():
            self._add_table(folder, table, sources)

    def _pdm(self, pdm: Any) -> None:
        sources = pdm.get("source", [])
        urls = [_index_url(source) for source in sources]
        if not any(source.get("name") == "pypi" for source in sources):
            # PDM would merge the public index with these. Asking it last keeps it from shadowing a private package.
            urls.append(PUBLIC)
        self._ask_in_order(urls)
        for source in sources:
            for pattern in source.get("include_packages", []):
                self.bound.setdefault(_normal(pattern), _index_url(source))

    def _uv(self, folder: Path) -> None:
        root = _workspace_root(folder)
        for place in dict.fromkeys([folder, root]):
            uv = _uv_settings(place)
            indexes = [*uv.get("index", []), *_uv_settings(root).get("index", [])]
            self._ask_in_order(_uv_order(uv))
            self._add_table(place, uv.get("sources", {}), indexes)

    def _ask_in_order(self, urls: list[str]) -> None:
        if urls and self.order == [PUBLIC]:
            self.order = urls

    def _add_table(self, folder: Path, table: Any, indexes: list[Any]) -> None:
        for name, entry in _entries(table):
            if name not in self.direct and name not in self.bound:
                self._add(folder, name, entry, indexes)

    def _add(self, folder: Path, name: str, entry: Any, indexes: list[Any]) -> None:
        index = entry.get("source") or entry.get("index")
        location = entry.get("url") or entry.get("file") or entry.get("path") or ""
        systems = [system for system in ("git", "hg", "svn", "bzr") if system in entry]
        if systems:
            self.direct[name] = [_repository_url(systems[0], entry)]
        elif "://" in location:
            self.direct[name] = [location + _subfolder(entry)]
        elif location:
            self._add_path(name, (folder / location).resolve())
        elif entry.get("workspace"):
            self._add_path(name, _member(_workspace_root(folder), name))
        elif index:
            urls = {each.get("name", "").lower(): _index_url(each) for each in indexes}
            self.bound[name] = {"pypi": PUBLIC, **urls}.get(index.lower())

    def _add_path(self, name: str, path: Path) -> None:
        self.direct[name] = [str(path)]
        if path.is_dir():
            self.direct[name] = ["-e", str(path)]
            self.read(path)


def _from_pip(module: str) -> Any:
    return importlib.import_module(f"pip.{module}")


def _toml(path: Path) -> Any:
    if not path.is_file():
        return {}
    try:
        parser = importlib.import_module("tomllib")
    except ImportError:
        parser = _from_pip("_vendor.tomli")
    return parser.loads(path.read_text(encoding="utf-8"))


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _entries(table: Any) -> Iterator[tuple[str, Any]]:
    """The entries that are more than a version, and that apply to this machine."""
    if not isinstance(table, dict):
        return
    for name, entries in table.items():
        if not isinstance(entries, list):
            entries = [entries]
        for entry in entries:
            if isinstance(entry, dict) and _applies(entry):
                yield _normal(name), entry


def _applies(entry: Any) -> bool:
    marker = entry.get("marker") or entry.get("markers")
    if marker and "extra" not in marker:
        return bool(_from_pip("_vendor.packaging.markers").Marker(marker).evaluate())
    return bool(entry.get("platform", sys.platform) == sys.platform)


def _index_url(source: Any) -> str:
    url: str = source.get("url", PUBLIC)
    if "://" in url and urlsplit(url).netloc == _from_pip("_internal.models.index").PyPI.netloc:
        return PUBLIC
    return url


def _poetry_rank(source: Any) -> int:
    """Lower ranks are asked first. A source that serves only the packages that name it has a negative one."""
    for old_switch in ("default", "secondary"):
        if source.get(old_switch):
            return _POETRY_RANKS[old_switch]
    return _POETRY_RANKS.get(source.get("priority", "primary"), -1)


def _uv_settings(folder: Path) -> Any:
    return {**_toml(folder / "pyproject.toml").get("tool", {}).get("uv", {}), **_toml(folder / "uv.toml")}


def _uv_order(uv: Any) -> list[str]:
    first = []
    last = _index_url({"url": uv.get("index-url", PUBLIC)})
    for index in uv.get("index", []):
        if index.get("default"):
            last = _index_url(index)
        elif not index.get("explicit"):
            first.append(_index_url(index))
    return [*first, *uv.get("extra-index-url", []), last]


def _workspace_root(folder: Path) -> Path:
    for parent in (folder, *folder.parents):
        if "workspace" in _uv_settings(parent):
            return parent
    return folder


def _member(root: Path, name: str) -> Path:
    """The folder of the workspace's member with that name. With no such member, it is a path that pip will not find."""
    patterns = _uv_settings(root).get("workspace", {}).get("members", [])
    members = [member for pattern in patterns if pattern != "." for member in root.glob(pattern)]
    for member in (root, *members):
        if _normal(_toml(member / "pyproject.toml").get("project", {}).get("name", "")) == name:
            return member
    return root / f"no member is called {name}"


def _repository_url(system: str, entry: Any) -> str:
    url = re.sub(rf"^{system}\+", "", entry[system])
    url = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", url)
    revisions = [entry[key] for key in ("rev", "ref", "tag", "branch") if key in entry]
    return "@".join([f"{system}+{url}", *revisions[:1]]) + _subfolder(entry)


def _subfolder(entry: Any) -> str:
    if "subdirectory" in entry:
        return f"#subdirectory={entry['subdirectory']}"
    return ""


def _pip_install(*arguments: str) -> bool:
    return not subprocess.call([str(Path(sys.executable).with_name("pip")), "install", "-q", *arguments])


def prepare() -> None:
    sources = PackageSources()
    project = Path.cwd()
    sources.read(project)
    if not sources.direct and not sources.bound and sources.order == [PUBLIC]:
        return
    _RECORD.write_text(json.dumps({"direct": sources.direct, "bound": sources.bound, "order": sources.order}))
    Path(sysconfig.get_path("purelib"), "zz_telos_pip.pth").write_text(_START)
    # A failure here stops nothing, since the tests may not need that package. If they do, no index is asked for it.
    installed = [arguments for arguments in sources.direct.values() if _pip_install("--no-deps", *arguments)]
    for arguments in installed:
        # No later step names a path dependency, so what it needs in turn is installed here.
        if os.path.isabs(arguments[-1]):
            _pip_install(*arguments)


class _Unavailable(Exception):
    """Carries the reason why no index may be asked for a package."""


def _has(session: Any, index: str, name: str) -> bool:
    page = f"{index.rstrip('/')}/{name}/"
    shown = re.sub(r"//[^/]*@", "//", index)
    if page.startswith("file:"):
        page += "index.html"
    try:
        status = session.get(page).status_code
    except Exception as error:
        raise _Unavailable(f"the index {shown} did not answer ({type(error).__name__})") from None
    if status not in (200, 404):
        raise _Unavailable(f"the index {shown} answered with status {status}")
    return bool(status == 200)


def _order_for(name: str, record: Any) -> list[str]:
    if name in record["direct"]:
        raise _Unavailable(f"it must come from {record['direct'][name][-1]}")
    for pattern, index in record["bound"].items():
        if fnmatch.fnmatchcase(name, pattern):
            if index is None:
                raise _Unavailable("the project does not define the index that it names for it")
            return [index]
    return list(record["order"])


def _places(name: str, record: Any, collector: Any) -> tuple[list[str], list[str]]:
    """The indexes and the pages of links in which pip may look for the package."""
    order = _order_for(name, record)
    usual = collector.search_scope
    for position, index in enumerate(order):
        if index == PUBLIC:
            return [*usual.index_urls, *filter(None, order[position:])], usual.find_links
        if _has(collector.session, index, name):
            return [index], []
    raise _Unavailable("no index that the project names for it has it")


def steer() -> None:
    """Python passes over an error in a start-up file, and pip would then go on unsteered, so any error ends it."""
    try:
        record = json.loads(_RECORD.read_text())
        link_collector = _from_pip("_internal.index.collector").LinkCollector
        collect = link_collector.collect_sources
    except Exception as error:
        print(f"{UNAVAILABLE}s from the project's own sources with this pip: {error}", file=sys.stderr, flush=True)
        os._exit(1)

    def collect_sources(self: Any, project_name: str, *more: Any, **options: Any) -> Any:
        try:
            indexes, links = _places(_normal(project_name), record, self)
        except _Unavailable as error:
            print(f"{UNAVAILABLE} {project_name}: {error}", file=sys.stderr)
            indexes = []
            links = []
        narrowed = copy.copy(self)
        narrowed.search_scope = copy.copy(self.search_scope)
        # The scope is frozen, and its constructor differs between versions of pip.
        object.__setattr__(narrowed.search_scope, "index_urls", indexes)
        object.__setattr__(narrowed.search_scope, "find_links", links)
        return collect(narrowed, project_name, *more, **options)

    link_collector.collect_sources = collect_sources


if __name__ == "__main__":
    prepare()
