"""The languages that telos knows."""

import posixpath
from importlib import import_module
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from .syntax import Reader

# Each language's folder, with the suffixes of its source files.
LANGUAGES = {
    "python": (".py",),
    "node": (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"),
    "go": (".go",),
}
_BY_SUFFIX = {suffix: language for language, suffixes in LANGUAGES.items() for suffix in suffixes}


def language_of(path: str) -> str | None:
    return _BY_SUFFIX.get(posixpath.splitext(path)[1])


def reader_for(path: str) -> "Reader | None":
    language = language_of(path)
    if language is None:
        return None
    return cast("Reader", import_module(f"{__package__}.{language}.source"))
