"""Stands in for `python -m pytest` and `python -m unittest`, so that no file of the tree can pose as the runner."""

from __future__ import annotations

import gc
import os
import sys

from telos_bytecode import keep_bytecode


def main() -> None:
    keep_bytecode()
    runner = sys.argv.pop(1)
    search = sys.path[:]
    root = os.environ["TELOS_ROOT"] + "/"
    in_tree = [os.getcwd()] + [entry for entry in search if (entry + "/").startswith(root) and "-packages" not in entry]
    sys.path[:] = [entry for entry in search if entry not in in_tree]
    # The runner's modules last as long as the process, so searching them for garbage, now or later, is wasted time.
    gc.disable()
    try:
        __import__("telos_" + runner)
    except ImportError:
        # The project is one that the runner itself is built on.
        sys.path[:] = search
        __import__("telos_" + runner)
    gc.freeze()
    gc.enable()
    sys.path[:] = [os.getcwd(), *search[1:]]
    _prefer_the_tree(in_tree)
    if runner == "pytest":
        import pytest

        sys.exit(pytest.main())
    sys.modules["telos_unittest"].main()


def _prefer_the_tree(folders: list[str]) -> None:
    """Forgets installed libraries that the tree has its own version of, so that the tests get the tree's."""
    own = {os.path.splitext(name)[0] for folder in folders if os.path.isdir(folder) for name in os.listdir(folder)}
    own -= {"pytest", "_pytest", "pluggy", "py"}
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__file__", None) or ""
        if name.partition(".")[0] in own and "-packages/" in path and not name.startswith("telos_"):
            del sys.modules[name]


if __name__ == "__main__":
    main()
