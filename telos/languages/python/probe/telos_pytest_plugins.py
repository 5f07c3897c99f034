"""Notes which files of the tree act as pytest's plug-ins. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import sys
from typing import Any

from telos_origin import emit, file_of, origin, relative

# The hooks through which a plug-in can decide whether a test runs, and what becomes of it.
_DECIDING = (
    "pytest_collection_modifyitems", "pytest_pycollect_makeitem", "pytest_generate_tests", "pytest_runtestloop",
    "pytest_runtest_protocol", "pytest_runtest_call", "pytest_pyfunc_call", "pytest_runtest_makereport",
)  # fmt: skip
_plugins: set[str] = set()


def pytest_plugin_registered(plugin: Any) -> None:
    module: Any = plugin
    if not isinstance(plugin, type(sys)):
        module = sys.modules.get(type(plugin).__module__)
    _note_plugin(getattr(module, "__file__", None) or "")


def _note_plugin(path: str) -> None:
    if path not in _plugins:
        _plugins.add(path)
        if relative(path) != path and origin(path) in ("test", "project"):
            emit("loaded", path=relative(path))


def note_hooks(config: Any) -> list[str]:
    """A hook can come from any file, whatever object was registered. Returns those of the project that have none."""
    nameless = []
    for name in _DECIDING:
        for hook in getattr(config.hook, name).get_hookimpls():
            path = file_of(hook.function)
            _note_plugin(path)
            if path.startswith("<") and origin(path) == "project":
                nameless.append(name)
    return nameless
