"""The hooks that keep pytest to the files that a job wants, and note those that it ignores. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import pytest
from telos_origin import JOB, emit, relative
from telos_reads import Phase

_MANY_FILES = 12
# Where only some of very many files are wanted: those, and the folders that hold them.
_sieve: set[str] = set()


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: Any) -> None:
    Phase.is_configuring = False
    if not JOB["only"] or JOB["loads_all"]:
        return
    paths = {os.path.join(JOB["root"], selector.partition("::")[0]) for selector in JOB["only"]}
    present = sorted(path for path in paths if os.path.exists(path))
    session.config.args = present
    if len(present) > _MANY_FILES and _can_sieve(session.config, present):
        # For each file that it is given, pytest looks through that file's whole folder.
        session.config.args = [os.path.commonpath(present)]
        _sieve.update(str(above) for path in present for above in (path, *Path(path).parents))


def _can_sieve(config: Any, paths: list[str]) -> bool:
    """Whether pytest would collect each of these by itself, if nothing told it to ignore them."""
    patterns = config.getini("python_files")
    is_collected = (any(fnmatch(os.path.basename(path), pattern) for pattern in patterns) for path in paths)
    return hasattr(pytest, "version_tuple") and all(is_collected)


def _note_if_ignored(path: Any, outcome: Any) -> None:
    if _sieve:
        outcome.force_result(str(path) not in _sieve)
    elif outcome.get_result():
        emit("collected", path=relative(str(path)) + "/" * os.path.isdir(str(path)))
    elif os.path.islink(path) and os.path.realpath(path) == os.path.realpath(os.path.dirname(path)):
        # Through a link to its own folder, pytest would collect every test some forty times.
        outcome.force_result(True)


# Before pytest 7 the hook has another argument, and an ignored file is then found and run like any other.
if hasattr(pytest, "version_tuple"):

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_ignore_collect(collection_path: Any) -> Any:
        _note_if_ignored(collection_path, (yield))
