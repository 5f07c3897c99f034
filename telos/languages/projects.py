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


def folders_with(paths: Iterable[str], is_mark: Callable[[str], bool]) -> list[str]:
    """The first- and second-level folders that hold a file with such a name."""
    return sorted(
        {
            posixpath.dirname(path)
            for path in paths
            if 1 <= path.count("/") <= 2 and is_mark(posixpath.basename(path)) and not _NOT_A_PROJECT.search(path)
        }
    )


def outermost(folders: list[str]) -> list[str]:
    return [folder for folder in folders if posixpath.dirname(folder) not in folders]


def confined(suite: Suite, folder: str) -> Suite:
    """The suite, made to run in `folder` and only for changes there. A suite at the root stays as it is."""
    if not folder:
        return suite
    pattern = re.sub(r"([\[\]*?\\]|^[!#])", r"\\\1", folder) + "/**"
    return replace(suite, cwd=folder, paths=(pattern,))
