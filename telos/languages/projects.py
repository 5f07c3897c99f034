"""Finds the folders that hold a project."""

import posixpath
import re
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from telos.merkle_dag.plan import Suite

_NOT_A_PROJECT = re.compile(
    r"(^|/)(\.[^/]+|docs?|examples?|samples?|demos?|bench(marks?)?|tests?|_*fixtures_*|testdata|templates?|vendor"
    r"|third[_-]party|node_modules|requirements)/"
)


def folders_with(paths: Iterable[str], is_mark: Callable[[str], bool], depth: int = 2) -> list[str]:
    """The folders that hold a file with such a name, down to that depth."""
    return sorted(
        {
            posixpath.dirname(path)
            for path in paths
            if 1 <= path.count("/") <= depth and is_mark(posixpath.basename(path)) and not _NOT_A_PROJECT.search(path)
        }
    )


def outermost(folders: list[str]) -> list[str]:
    return [folder for folder in folders if not any(folder.startswith(f"{other}/") for other in folders)]


def confined(suite: Suite, folder: str, used: Iterable[str] = ()) -> Suite:
    """The suite, made to run in `folder` and only for changes there or in the `used` folders, unless it is the root."""
    if not folder:
        return suite
    patterns = (re.sub(r"([\[\]*?\\]|^[!#])", r"\\\1", each) + "/**" for each in (folder, *used))
    return replace(suite, cwd=folder, paths=tuple(patterns))
