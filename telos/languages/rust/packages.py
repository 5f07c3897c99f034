"""Reads which packages a Cargo workspace has, and the files at which their crates start."""

import posixpath
import re
from collections.abc import Container, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from telos.languages.manifests import Texts, at, read, strings, table, tables, under, within

MANIFEST = "Cargo.toml"
_DEPENDENCIES = ("dependencies", "dev-dependencies", "build-dependencies")
# Where Cargo finds each kind of target without being told.
_FOUND = {
    "lib": r"src/lib\.rs",
    "bin": r"src/main\.rs|src/bin/[^/]+(/main)?\.rs",
    "test": r"tests/[^/]+(/main)?\.rs",
}


class Crate(NamedTuple):
    kind: str
    name: str
    root: str
    has_harness: bool


def requirements(manifest: object) -> Iterator[tuple[str, object]]:
    for holder in (manifest, at(manifest, "workspace"), *table(manifest, "target").values()):
        for kind in _DEPENDENCIES:
            yield from table(holder, kind).items()


def all_folders(files: Texts) -> set[str]:
    """Every folder that has a manifest, whichever workspace it is in."""
    return {posixpath.dirname(path) for path in files.paths if posixpath.basename(path) == MANIFEST}


def package_around(path: str, folders: Container[str]) -> str:
    folder = posixpath.dirname(path)
    while folder and folder not in folders:
        folder = posixpath.dirname(folder)
    return folder


def members(files: Texts, folder: str) -> list[str]:
    """The folders of the packages in the workspace, from the repository's root."""
    workspace = at(read(files, folder, MANIFEST), "workspace")
    found = [within(folder, ".")]
    if workspace is not None:
        patterns = [within(folder, pattern) for pattern in strings(at(workspace, "members"))]
        folders = sorted(all_folders(files) - {"", folder})
        found += [name for name in folders if any(_matches(name, pattern) for pattern in patterns)]
        for member in found:
            found += sorted(_used_by_path(files, member).intersection(folders) - set(found))
    excluded = {within(folder, name) for name in strings(at(workspace, "exclude"))}
    return [name for name in found if name not in excluded and at(read(files, name, MANIFEST), "package")]


def _used_by_path(files: Texts, package: str) -> set[str]:
    paths = (at(value, "path") for _, value in requirements(read(files, package, MANIFEST)))
    return {within(package, str(path)) for path in paths if path}


def _matches(folder: str, pattern: str) -> bool:
    return fnmatchcase(folder, pattern) and ("**" in pattern or folder.count("/") == pattern.count("/"))


def crates(files: Texts, package: str) -> Iterator[Crate]:
    """Its library, programs and integration tests."""
    manifest = read(files, package, MANIFEST)
    paths = under(files, package)
    for kind, pattern in _FOUND.items():
        declared = tables(at(manifest, kind)) or tables([at(manifest, kind)])
        roots = _found_roots(manifest, kind, [path for path in paths if re.fullmatch(pattern, path)])
        named = {posixpath.normpath(str(each["path"])): str(each.get("name")) for each in declared if "path" in each}
        for path, name in (roots | named).items():
            own = [each for each in declared if kind == "lib" or each.get("name") == name]
            yield Crate(kind, name, within(package, path), all(each.get("harness", True) for each in own))


def _found_roots(manifest: object, kind: str, paths: list[str]) -> dict[str, str]:
    roots = {path: _name_of(path, manifest) for path in paths}
    if at(manifest, "package", f"auto{kind}s") is not False:
        return roots
    declared = [each.get("name") for each in tables(at(manifest, kind))]
    return {path: name for path, name in roots.items() if name in declared}


def _name_of(root: str, manifest: object) -> str:
    if root in ("src/lib.rs", "src/main.rs"):
        return str(at(manifest, "package", "name"))
    return posixpath.basename(root.removesuffix("/main.rs").removesuffix(".rs"))


def located(files: Texts, root: str, test: str) -> str:
    """The id of the test that has this path in the crate: the file of its module, and its names in that file."""
    path, folder = root, posixpath.dirname(root)
    names = test.split("::")
    inside = 0
    for index, name in enumerate(names[:-1]):
        name = name.removeprefix("r#")
        folder = posixpath.join(folder, name)
        declaration = rf'(?:#\[path\s*=\s*"(.*)"\][^;{{]*?)?\bmod\s+(?:r#)?{re.escape(name)}\s*;'
        declared = re.search(declaration, files.text(path))
        if declared is None:
            continue
        candidates = [f"{folder}.rs", f"{folder}/mod.rs"]
        if declared[1]:
            candidates = [within(posixpath.dirname(path), declared[1])]
            folder = posixpath.dirname(candidates[0])
        for candidate in filter(files.text, candidates):
            path, inside = candidate, index + 1
    return "::".join([path, *names[inside:]])
