"""Runs suites and commands on git trees, each in a box of its own."""

import itertools
import os
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace as with_fields
from pathlib import Path

from msgspec.structs import replace

from telos.gate.outcomes import Report
from telos.gate.policy import Sandbox
from telos.merkle_dag.errors import Refused, TelosError, Unavailable
from telos.merkle_dag.hashing import digest, short
from telos.merkle_dag.plan import Suite

from . import setups
from .box import Box
from .checkout import check_out
from .git import names
from .home import cache_folder, keys_folder, remove
from .objects import Objects
from .reuse import is_large, reused
from .runners import runner_for
from .runners.protocol import Job
from .sandbox import backend
from .sandbox.jail import Mount
from .sandbox.selftest import self_test
from .toolchain import is_system, toolchain

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

# What a program needs in order to use this machine's network.
_TRUST = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS")
_ROUTES = re.compile(r"(?i)(https?|all|no)_proxy|pip_(extra_)?index_url|npm_config_registry|goproxy|gonosumdb|goflags")
# In a suite's command, this stands for the interpreter that runs telos, with telos importable.
OWN_PYTHON = "telos-python"
_BORROWED = "/run/telos/objects"


class SetupFailed(Exception):
    """Carries what the setup printed."""


def network_variables() -> dict[str, str]:
    """Proxies, mirrors and certificates, except any that holds a password."""
    return {
        name: value
        for name, value in os.environ.items()
        if (name in _TRUST and is_system(Path(value))) or (_ROUTES.fullmatch(name) and "@" not in value)
    }


class Lab:
    """`trusted` is the base's tree: `setup` runs on it wherever that gives the same result."""

    def __init__(self, objects: Objects, scratch: Path, settings: Sandbox, trusted: str) -> None:
        self.objects = objects
        self.scratch = scratch
        self.settings = settings
        self.trusted = trusted
        # A kept checkout can read the objects of the base, so a build that holds out a test of the base uses none.
        self.may_reuse = True
        self.cancelled = threading.Event()
        self.cores = threading.Semaphore(max(2, CORES))
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._idle = threading.Condition()
        self._boxes: set[Path] = set()
        self._proven = False
        self._failed: dict[str, SetupFailed] = {}
        self._reports: dict[str, Report] = {}
        self._untracked: dict[str, bool] = {}

    def folder(self) -> Path:
        folder = self.scratch / str(next(self._numbers))
        folder.mkdir()
        return folder

    def stop(self) -> None:
        """Ends whatever is still running, as after Ctrl-C, and waits for its box to be cleared."""
        self.cancelled.set()
        with self._idle:
            self._idle.wait_for(lambda: not self._boxes, timeout=5)

    def prove_sandbox(self) -> None:
        with self._lock:
            if not self._proven:
                self_test(self.folder())
                self._proven = True

    def run(self, job: Job, tree: str) -> Report:
        """Like `rerun`, but one command runs the same job on the same tree only once."""
        key = digest("cache", [tree, job])
        if key not in self._reports:
            self._reports[key] = self.rerun(job, tree)
        return self._reports[key]

    def rerun(self, job: Job, tree: str) -> Report:
        programs = []
        if job.suite.command[0] == OWN_PYTHON:
            job = with_fields(job, suite=replace(job.suite, command=(sys.executable, *job.suite.command[1:])))
            programs = [str(Path(__file__).parents[1])]
        try:
            with self.cores, self.box(tree, job.suite, programs) as box:
                box.suite = replace(job.suite, timeout=min(job.suite.timeout, job.seconds or job.suite.timeout))
                return runner_for(job.suite).run(job, box)
        except SetupFailed as error:
            return Report(fault="its setup failed", output=str(error))

    @contextmanager
    def box(self, tree: str, suite: Suite, programs: Sequence[str] = (), at: Path | None = None) -> Iterator[Box]:
        """A box with the suite's tools and setup. The copy is made `at` a given folder, and then outlives the box."""
        with self._bare(tree, suite, programs, at, may_reuse=self.may_reuse and at is None) as box:
            if suite.setup and backend.RELOCATES:
                box.install(*self._installed(tree, suite))
            elif suite.setup:
                self._set_up(box)
            self._show_untracked(box, programs)
            yield box

    @contextmanager
    def _bare(
        self, tree: str, suite: Suite, programs: Sequence[str], at: Path | None, *, may_reuse: bool = False
    ) -> Iterator[Box]:
        self.prove_sandbox()
        folder, root = self.folder(), self.objects.git.root
        self._boxes.add(folder)
        stack = ExitStack()
        try:
            slot = None
            if may_reuse and backend.RELOCATES and is_large(self.objects, tree):
                kept = cache_folder() / "checkouts" / short(digest("cache", str(self.objects.git.common_dir)))
                slot = stack.enter_context(reused(self.objects, kept, tree, self.trusted))
            copy = slot.tree if slot else at or folder / "tree"
            if slot is None:
                check_out(self.objects, tree, copy)
            private = (keys_folder(), cache_folder(), Path.home(), root, self.objects.git.common_dir, self.scratch)
            box = Box(folder, copy, root, suite, self.settings, private, self.cancelled)
            if slot:
                (copy / ".git/objects/info/alternates").write_text(_BORROWED + "\n")
                box.outside.append(Mount(slot.store, _BORROWED))
            shown, search = self._tools(suite, programs)
            mounts = [Path(path) for path in self.settings.mount if os.path.isabs(path)]
            mounts += [Path(path) for path in programs if os.path.isabs(path) and not is_system(Path(path))]
            for path in sorted({*mounts, *shown}):
                covered = any(path.is_relative_to(mount.target) for mount in box.outside)
                if path.exists() and not path.is_relative_to(root) and not covered:
                    box.outside.append(Mount(self._harmless(path), str(path)))
            box.search = tuple(
                box.root + entry[len(str(root)) :] if Path(entry).is_relative_to(root) else entry for entry in search
            )
            yield box
        finally:
            stack.close()
            remove(folder)
            with self._idle:
                self._boxes.remove(folder)
                self._idle.notify_all()

    def _tools(self, suite: Suite, programs: Sequence[str]) -> tuple[tuple[Path, ...], tuple[str, ...]]:
        first, lead = suite.command[0], []
        if "/" in first and not os.path.isabs(first):
            first = os.path.normpath(self.objects.git.root / suite.cwd / first)
            lead = [os.path.dirname(first)]
            if suite.setup or not self._is_untracked(os.path.relpath(first, self.objects.git.root)):
                first = "python3"
        tools = toolchain(
            [first, *programs, *suite.setup.split()[:1]],
            needs_pytest=suite.runner == "pytest" and not suite.setup and not lead,
        )
        return tools.shown, (*lead, *tools.search)

    def _show_untracked(self, box: Box, programs: Sequence[str]) -> None:
        """Mounts the git-ignored paths that the policy lists, and the environment that the suite's command is in."""
        root, suite = self.objects.git.root, box.suite
        listed = [os.path.normpath(root / path) for path in self.settings.mount]
        implied = [] if suite.setup else [*self._tools(suite, programs)[0]]
        if not suite.setup and suite.runner in ("node", "vitest", "jest"):
            implied += [root / "node_modules", root / suite.cwd / "node_modules"]
        for path in sorted({*map(Path, listed), *(path for path in implied if path.is_dir())}):
            if not path.is_relative_to(root) or not path.exists():
                continue
            name = str(path.relative_to(root))
            if any(Path(box.root, name).is_relative_to(mount.target) for mount in box.inside):
                continue
            if not self._is_untracked(name):
                if str(path) not in listed:
                    continue
                cause = f"the mount {name} holds tracked files, so the change supplies it"
                raise Refused("PATH_ESCAPE", cause, f"take {name} out of git, or out of `sandbox.mount`")
            if not (suite.setup and os.path.lexists(box.tree / name)):
                box.show(self._harmless(path), name)

    def _is_untracked(self, path: str) -> bool:
        if path not in self._untracked:
            top = path.split("/")[0]
            tracked = (
                names(self.objects.git.run("--literal-pathspecs", "ls-files", "-z", "--", top)) if top != ".." else []
            )
            self._untracked[path] = not any(
                Path(name).is_relative_to(path) or Path(path).is_relative_to(name) for name in tracked
            )
        return self._untracked[path]

    def _harmless(self, path: Path) -> Path:
        real = path.resolve()
        keys, git_dir = keys_folder(), self.objects.git.common_dir
        if any(secret.is_relative_to(real) for secret in (keys, Path.home())) or any(
            real.is_relative_to(secret) for secret in (keys, git_dir)
        ):
            cause = f"the mount {path} would show telos's keys, the home folder or git's history to the tests"
            raise Unavailable("SANDBOX_UNAVAILABLE", cause, "list a narrower folder in `sandbox.mount`")
        return real

    def _installed(self, tree: str, suite: Suite) -> tuple[Path, setups.Installed]:
        inputs = setups.inputs(self.objects, tree, suite)
        tools = [str(path) for path in self._tools(suite, ())[0] if not (path / "pyvenv.cfg").exists()]
        key = short(digest("cache", [suite.setup, suite.cwd, suite.env, str(self.objects.git.root), tools, inputs]))
        folder = cache_folder() / "setups" / key

        def on(source: str) -> tuple[Path, setups.Installed]:
            def make(result: Path) -> setups.Installed:
                if key + source in self._failed:
                    raise self._failed[key + source]
                with self._bare(source, suite, (), None) as box:
                    reads_show = setups.forget_reads(box.tree)
                    try:
                        self._set_up(box)
                    except SetupFailed as error:
                        self._failed[key + source] = error
                        raise
                    home, is_trusted = box.folder / "home", source == self.trusted
                    return setups.collect(
                        self.objects, source, box.tree, home, result, reads_show, is_trusted=is_trusted
                    )

            return setups.cached(folder, self.objects, source, make)

        # What other trees will share is made from the base, so that no change's code can plant anything in it.
        if tree != self.trusted and inputs == setups.inputs(self.objects, self.trusted, suite):
            try:
                on(self.trusted)
            except (SetupFailed, TelosError):
                folder = folder.with_name(f"{key}-{tree}")
        return on(tree)

    def _set_up(self, box: Box) -> None:
        finished = box.run(["/bin/sh", "-ec", box.suite.setup], network_variables(), network=True)
        if finished.status or finished.stopped:
            raise SetupFailed(f"{finished.output}\n{finished.stopped}".strip())
