"""Decides what a sandbox sees of this machine: the suite's tools, and the git-ignored paths of the checkout."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from telos.gate.codes import Code
from telos.gate.errors import Refused, Unavailable
from telos.gate.policy import SandboxSettings
from telos.merkle_dag.plan import Suite
from telos.workspace.git.repository import Git, names
from telos.workspace.storage.home import keys_folder

from .confinement import Mount
from .needs import Needs
from .sandbox import Sandbox
from .toolchain import Toolchain, is_system, locate, toolchain


@dataclass(frozen=True)
class Mounts:
    """`root` is the repository's own path, at which every sandbox shows its tree."""

    root: Path
    git_dir: Path
    settings: SandboxSettings
    needs: Needs
    is_untracked: Callable[[str], bool]
    _toolchains: dict[tuple[str, ...], Toolchain] = field(default_factory=dict)

    @staticmethod
    def of(git: Git, settings: SandboxSettings, needs: Needs) -> "Mounts":
        @cache
        def is_untracked(path: str) -> bool:
            top = path.split("/")[0]
            if top == "..":
                return True
            tracked = names(git.run("--literal-pathspecs", "ls-files", "-z", "--", top))
            return not any(Path(name).is_relative_to(path) or Path(path).is_relative_to(name) for name in tracked)

        return Mounts(git.root, git.common_dir, settings, needs, is_untracked)

    def tools(self, suite: Suite, programs: Sequence[str] = ()) -> Toolchain:
        first = suite.command[0]
        lead = []
        if "/" in first and not os.path.isabs(first):
            first = os.path.normpath(self.root / suite.cwd / first)
            lead = [os.path.dirname(first)]
            if suite.setup or not self.is_untracked(os.path.relpath(first, self.root)):
                first = "python3"
        names = [first, *programs, *suite.setup.split()[:1]]
        if not suite.setup and not lead:
            stand_in = self.needs.stand_in(suite, locate(first, os.environ.get("PATH", "")))
            if stand_in:
                names.insert(0, str(stand_in))
        key = tuple(dict.fromkeys(names))
        if key not in self._toolchains:
            self._toolchains[key] = toolchain(names, self.needs)
        tools = self._toolchains[key]
        return Toolchain(tools.shown, (*lead, *tools.search))

    def show_tools(self, sandbox: Sandbox, programs: Sequence[str]) -> None:
        root = self.root
        tools = self.tools(sandbox.suite, programs)
        mounts = [Path(path) for path in self.settings.mount if os.path.isabs(path)]
        mounts += [Path(path) for path in programs if os.path.isabs(path) and not is_system(Path(path))]
        for path in sorted({*mounts, *tools.shown}):
            covered = any(path.is_relative_to(mount.target) for mount in sandbox.outside)
            if path.exists() and not path.is_relative_to(root) and not covered:
                sandbox.outside.append(Mount(self._harmless(path), str(path)))
        sandbox.search = tuple(self._as_seen(sandbox, entry) for entry in tools.search)

    def _as_seen(self, sandbox: Sandbox, path: str) -> str:
        """Where the sandbox sees a path of this machine."""
        if Path(path).is_relative_to(self.root):
            return sandbox.root + path[len(str(self.root)) :]
        return path

    def untracked(self, suite: Suite, programs: Sequence[str] = ()) -> list[str]:
        """The git-ignored paths that the policy lists, and the environment that the suite's command is in."""
        root = self.root
        found = list[str]()
        listed = [os.path.normpath(root / path) for path in self.settings.mount]
        implied: list[Path] = []
        if not suite.setup:
            implied += self.tools(suite, programs).shown
            implied += [root / top / name for name in self.needs.borrowed_folders(suite) for top in ("", suite.cwd)]
        for path in sorted({*map(Path, listed), *(path for path in implied if path.is_dir())}):
            if not path.is_relative_to(root) or not path.exists():
                continue
            name = str(path.relative_to(root))
            if self.is_untracked(name):
                found.append(name)
            elif str(path) in listed:
                cause = f"the mount {name} holds tracked files, so the change supplies it"
                raise Refused(Code.PATH_ESCAPE, cause, f"take {name} out of git, or out of `sandbox.mount`")
        return found

    def show_untracked(self, sandbox: Sandbox, programs: Sequence[str]) -> None:
        for name in self.untracked(sandbox.suite, programs):
            is_shown = any(Path(sandbox.root, name).is_relative_to(mount.target) for mount in sandbox.inside)
            if not is_shown and not (sandbox.suite.setup and os.path.lexists(sandbox.tree / name)):
                sandbox.show(self._harmless(self.root / name), name)

    def _harmless(self, path: Path) -> Path:
        real = path.resolve()
        keys = keys_folder()
        if any(secret.is_relative_to(real) for secret in (keys, Path.home())) or any(
            real.is_relative_to(secret) for secret in (keys, self.git_dir)
        ):
            cause = f"the mount {path} would show telos's keys, the home folder or git's history to the tests"
            raise Unavailable(Code.SANDBOX_UNAVAILABLE, cause, "list a narrower folder in `sandbox.mount`")
        return real
