"""Keeps compiled modules by their content, since a fresh checkout and a fresh environment have no bytecode.

Only the base's runs can write to the folder. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import marshal
import os
import sys
from _blake2 import blake2b
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER
from typing import Any

# Tests replace these.
_open, _replace = open, os.replace


def keep_bytecode() -> None:
    """Python asks a loader to compile a module only where it found no bytecode of its own."""
    folder = os.environ.pop("TELOS_BYTECODE", "")
    if not os.path.isdir(folder):
        return
    is_writable = os.access(folder, os.W_OK)
    compile_source: Any = SourceFileLoader.source_to_code

    def source_to_code(self: Any, data: Any, path: Any, *more: Any, **options: Any) -> Any:
        if type(data) is not bytes or options or sys.flags.optimize:
            return compile_source(self, data, path, *more, **options)
        kept = f"{folder}/{blake2b(MAGIC_NUMBER + os.fsencode(path) + bytes(1) + data, digest_size=20).hexdigest()}"
        with suppress(OSError, EOFError, ValueError), _open(kept, "rb") as file:
            return marshal.loads(file.read())
        code = compile_source(self, data, path, *more)
        if is_writable:
            _write(kept, marshal.dumps(code))
        return code

    setattr(SourceFileLoader, "source_to_code", source_to_code)  # noqa: B010


def _write(path: str, data: bytes) -> None:
    """Two sandboxes may have the same process ids, so the file is first made under a random name."""
    aside = f"{path}.{os.urandom(8).hex()}"
    with suppress(OSError):
        with _open(aside, "wb") as file:
            file.write(data)
        _replace(aside, path)
