"""Lets a local `check` or `certify` reuse the results of tests whose inputs have not changed.

The inputs are what the caller names, telos itself, the day, and what the sandboxes are shown of this machine.
"""

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from telos.merkle_dag.plan import Suite
from telos.workspace.sandbox.sandboxes import Sandboxes
from telos.workspace.storage.cache import entry_name, in_use
from telos.workspace.storage.home import cache_folder, write_whole

T = TypeVar("T")

_CI_VARIABLES = ("CI", "GITHUB_ACTIONS", "GITLAB_CI", "BUILDKITE", "JENKINS_URL", "TF_BUILD", "TEAMCITY_VERSION")
# Installing a package of the system changes one of these.
_SYSTEM = ("/usr/bin", "/usr/local/bin", "/etc/ld.so.cache", "/var/lib/dpkg/status", "/opt/homebrew/bin")
# A toolchain gains and loses its packages at this depth at the most.
_TOOL_DEPTH = 4
_EVERY_DEPTH = 100
_DAY_SECONDS = 86_400


def is_in_ci() -> bool:
    return any(os.environ.get(name, "").lower() not in ("", "false", "0") for name in _CI_VARIABLES)


@dataclass
class Results:
    sandboxes: Sandboxes

    def recalled(self, suites: Sequence[Suite], tree: str, inputs: object, kind: type[T]) -> T | None:
        record, watched = self._place(suites, tree, inputs)
        with suppress(OSError, msgspec.MsgspecError):
            data = record.read_bytes()
            if not any(_has_changed(paths, depth, record) for depth, paths in watched.items() if paths):
                return msgspec.msgpack.decode(data, type=kind)
        return None

    def keeping(self, suites: Sequence[Suite], tree: str, inputs: object) -> Callable[[object], None]:
        """Call it before the tests start, and what it returns with their result."""
        record, _ = self._place(suites, tree, inputs)
        # The file system's clock may lag behind this one by a tick.
        start = time.time() - 0.01

        def keep(result: object) -> None:
            with suppress(OSError, UnicodeError), in_use(record.parent, may_grow=True):
                aside = record.with_name(f"{os.getpid()}.{id(result)}")
                write_whole(aside, msgspec.msgpack.encode(result))
                os.utime(aside, (start, start))
                aside.replace(record)

        return keep

    def _place(self, suites: Sequence[Suite], tree: str, inputs: object) -> tuple[Path, dict[int, list[str]]]:
        """The file of the result, and the paths that must not have changed since, by how deep to look."""
        mounts, installing = self.sandboxes.mounts, self.sandboxes.installing
        shallow = [*_SYSTEM, str(mounts.git_dir / "modules")]
        tools = [str(path) for suite in suites for path in mounts.tools(suite).shown]
        mounted = [str(mounts.root / path) for suite in suites for path in mounts.untracked(suite)]
        mounted += filter(os.path.isabs, mounts.settings.mount)
        depths = {0: shallow, _TOOL_DEPTH: tools, _EVERY_DEPTH: mounted}
        watched = {depth: sorted(set(filter(os.path.exists, paths))) for depth, paths in depths.items()}
        setups = [installing.key(tree, suite) for suite in suites if suite.setup]
        machine = (str(mounts.root), mounts.settings, list(watched.values()), os.environ.get("PATH"), _edition())
        name = entry_name(tree, inputs, suites, setups, machine, int(time.time() // _DAY_SECONDS))
        return cache_folder() / "results" / name / "result", watched


def _has_changed(paths: list[str], depth: int, record: Path) -> bool:
    command = ["find", "-H", *paths, "-maxdepth", str(depth), "-name", "__pycache__", "-prune", "-o", "-cnewer"]
    found = subprocess.run([*command, record, "-print", "-quit"], capture_output=True)
    return bool(found.stdout or found.returncode)


@cache
def _edition() -> float:
    """When telos's own code last changed."""
    latest = 0.0
    for parent, folders, files in os.walk(Path(__file__).parents[1]):
        folders[:] = [name for name in folders if name not in ("__pycache__", "forge", "cli")]
        latest = max([latest, *(os.stat(f"{parent}/{name}").st_ctime for name in files)])
    return latest
