"""Says whose code a file is: the tests', a library's, or the project's. PYTEST_DONT_REWRITE

Everything in this folder runs inside the sandbox under the project's own Python, 3.8 or later, with no imports
from telos.
"""

from __future__ import annotations

import json
import os
import re
import sys
import zlib
from typing import Any

with open(os.environ["TELOS_JOB"], encoding="utf-8") as _file:
    JOB: dict[str, Any] = json.load(_file)

_ROOT = JOB["root"] + "/"
_TEST_SIDE = re.compile(JOB["test_side"] + r"|(^|/)_?test[^/]*\.py$|/_?testing/")
_STANDARD = os.path.dirname(os.__file__) + "/"
_RUNNER = re.compile(r"-packages/(_?pytest|pluggy)/")

collected: set[str] = set()
# Files that are named like tests or their helpers, and that the code under test imported.
_adopted: set[str] = set()


def relative(path: str) -> str:
    if path.startswith(_ROOT):
        return path[len(_ROOT) :]
    return path


def origin(path: str) -> str:
    """One of test, runner, library, standard and project. Code made by `exec` counts as the project's."""
    if path.startswith(os.path.dirname(__file__)) or _RUNNER.search(path):
        return "runner"
    if "-packages/" in path:
        return "library"
    if path.startswith((_STANDARD, "<frozen")):
        return "standard"
    if path.startswith(_ROOT) and path not in _adopted and (path in collected or _TEST_SIDE.search(relative(path))):
        return "test"
    return "project"


def note_importer(path: str, frame: Any) -> None:
    """A file's name does not make it the tests' own, if it is the code under test that loads it."""
    if origin(path) == "test":
        while frame and origin(frame.f_code.co_filename) == "standard":
            frame = frame.f_back
        if frame and frame.f_code.co_filename.startswith(_ROOT) and origin(frame.f_code.co_filename) == "project":
            _adopted.add(path)
            emit("read by code", path=relative(path))


def file_of(thing: Any) -> str:
    """Where a function or a class was written."""
    thing = getattr(thing, "__func__", None) or getattr(thing, "fget", None) or thing
    code = getattr(thing, "__code__", None)
    if code is not None:
        return str(code.co_filename)
    if not isinstance(thing, type):
        thing = type(thing)
    module = sys.modules.get(thing.__module__)
    return str(getattr(module, "__file__", None) or "<built in>")


_sources: dict[str, str] = dict(JOB["hidden"])
_imported: dict[tuple[str, int], bool] = {}
# A test may replace `open` with one that sees a file system of its own making.
_open = open


def tests_mention(pattern: str, test_file: str) -> bool:
    """Whether the test's own file, or support code that it may have imported, has a match."""
    return _mention(pattern, [test_file, *(path for path in _loaded("test") if path not in collected)])


def project_mentions(pattern: str) -> bool:
    return _mention(pattern, _loaded("project"))


def project_imports(package: str) -> bool:
    """The answer can change only when more modules are loaded."""
    key = (package, len(sys.modules))
    if key not in _imported:
        _imported[key] = project_mentions(rf"""(import|from) +{package}\b|["']{package}["']""")
    return _imported[key]


def _loaded(source: str) -> list[str]:
    paths = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return [path for path in paths if isinstance(path, str) and path.endswith(".py") and origin(path) == source]


def _mention(pattern: str, paths: list[str]) -> bool:
    for path in paths:
        if path not in _sources:
            try:
                with _open(path, encoding="utf-8", errors="replace") as file:
                    _sources[path] = file.read()
            except OSError:
                _sources[path] = ""
        if re.search(pattern, _sources[path]):
            return True
    return False


def selectors_of(test: str) -> list[str]:
    """The test itself, and each folder, file, class and function that holds it."""
    return [test, *(test[: end.start()] for end in re.finditer(r"/|::|\[", test))]


def wanted(test: str) -> bool:
    return not _only or not _only.isdisjoint(selectors_of(test))


def select(selectors: list[str]) -> None:
    """Has this process collect and run only these."""
    JOB["only"] = selectors
    _only.clear()
    _only.update(selector.rstrip("/") for selector in selectors)


_only: set[str] = set()
select(JOB["only"])
# Every event of this process has these fields too.
LABEL: dict[str, Any] = {}

# Tests replace `os.write` and `json.dumps`, so the originals are held where no patch reaches.
_channel = (os.open(JOB["report"], os.O_WRONLY | os.O_APPEND | os.O_CREAT), os.write, json.JSONEncoder().encode)


def emit(event: str, **fields: Any) -> None:
    descriptor, write, encode = _channel
    write(descriptor, (encode({"event": event, **LABEL, **fields}) + "\n").encode())


def note_running(test: str) -> None:
    """telos reads this to name the test that hangs, or that ends a trial's process."""
    if JOB["followed"] or JOB["trials"]:
        emit("running", id=test)


def _answer_with_stack() -> None:
    """telos sends the signal when a test has run for long."""
    import faulthandler
    import signal

    stack = os.open(os.path.join(os.path.dirname(JOB["report"]), "stack"), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    faulthandler.register(signal.SIGURG, stack)


if JOB["followed"]:
    _answer_with_stack()


def examples_of(doctest: Any) -> list[str]:
    """A checksum of each example of a doctest. Anything else has none."""
    texts = (f"{each.source}{each.want}{sorted(each.options.items())}" for each in getattr(doctest, "examples", ()))
    return [f"{zlib.crc32(text.encode(errors='replace')):x}" for text in texts]


def share(tests: list[Any], id_of: Any) -> list[Any]:
    """This shard's tests. They are dealt out by sorted id, since a plug-in may shuffle each shard differently."""
    index, count = JOB["shard"]
    if count == 1:
        return tests
    names = [id_of(test) for test in tests]
    emit("dealt", names=names)
    own = set(sorted(set(names))[index::count])
    return [test for test in tests if id_of(test) in own]
