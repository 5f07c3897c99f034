"""Lets trees that differ only in their project's version share one environment, each with its own version in it."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from packaging.version import InvalidVersion, Version

from telos.workspace.git.objects import Files

_HOLDS_A_VERSION = re.compile(
    r"(?i)([^/]+/){0,4}(pyproject\.toml|setup\.(py|cfg)|_*(init|version|about|meta)_*\.py|version(\.txt)?)"
    r"|(src/)?[^/]+\.py"
)
_VERSION = re.compile(r"""(?im)(?:version\w*\s*(?::[^=\n]*)?=\s*["'(]?v?|\A)(\d+(?:, ?\d+)+|\d[\w.+!-]*)""")
_ORIGIN = "lib/*/site-packages/*.dist-info/direct_url.json"
_BY_PRODUCTS = ("*.egg-info/PKG-INFO", "*/*.egg-info/PKG-INFO", "*/_*version*.py", "src/*/_*version*.py")
_STATED = re.compile(r"(?m)^Version: (\S+)")


def versions_in(files: Files, paths: Sequence[str] | None = None) -> dict[str, tuple[str, ...]]:
    """What may be a version, by the file that holds it. With no `paths`, all the likely files are read."""
    if paths is None:
        paths = list(filter(_HOLDS_A_VERSION.fullmatch, files.paths))
    found = {path: _VERSION.findall(files.text(path)) for path in paths}
    return {path: tuple(re.sub(", ?", ".", each) for each in own) for path, own in found.items() if own}


def relabelled(
    made: Path, root: Path, installed: Mapping[str, tuple[str, ...]], files: Files
) -> Iterator[tuple[str, str]]:
    """Each file of a setup's result that states an outdated version, with its text for this tree.

    `installed` are the versions in the tree on which the setup ran, and `root` is where it saw that tree.
    """
    now = versions_in(files, list(installed))
    bumps = [
        (path, *pair) for path in now for pair in zip(installed[path], now[path], strict=False) if len(set(pair)) > 1
    ]
    if not bumps:
        return
    for file, folder in _labels(made, root):
        text = file.read_text(errors="replace")
        for path, old, new in bumps:
            if path.startswith(folder) and (edited := _with_version(text, old, new)) != text:
                yield str(file.relative_to(made)), edited
                break


def _labels(made: Path, root: Path) -> Iterator[tuple[Path, str]]:
    """The files that may state a version, each with the folder of its project. This process follows no link."""
    for origin in _plain_files(made, *(f"{folder}*/{_ORIGIN}" for folder in ("", "*/", "*/*/"))):
        record = origin.read_text(errors="replace")
        place = re.search(r'"url":\s*"file://([^"]*)"', record)
        if not place or not re.search(r'"editable":\s*true', record):
            continue
        folder = os.path.relpath(unquote(place[1]), root).removesuffix(".")
        if folder.startswith(".."):
            continue
        own = [*_plain_files(origin.parent, "METADATA"), *_plain_files(made / folder, *_BY_PRODUCTS)]
        yield from ((file, folder and f"{folder}/") for file in own)


def _plain_files(folder: Path, *patterns: str) -> list[Path]:
    found = (file for pattern in patterns for file in folder.glob(pattern))
    return [file for file in found if file.resolve() == file and file.is_file()]


def _with_version(text: str, old: str, new: str) -> str:
    stated = _STATED.search(text)
    if stated is None:
        return re.sub(rf"""(["']){re.escape(old)}\1""", lambda match: f"{match[1]}{new}{match[1]}", text)
    with suppress(InvalidVersion):
        if Version(stated[1]) == Version(old):
            return f"{text[: stated.start(1)]}{Version(new)}{text[stated.end(1) :]}"
    return text
