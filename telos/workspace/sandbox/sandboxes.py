"""Makes sandboxes on this machine: checks a tree out, and gives it the suite's tools and setup."""

import itertools
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from telos.merkle_dag.hashing import digest, short
from telos.merkle_dag.plan import Suite
from telos.workspace.git.checkout import check_out
from telos.workspace.git.objects import Objects
from telos.workspace.git.releases import add_release
from telos.workspace.storage.cache import trim
from telos.workspace.storage.home import cache_folder, keys_folder, remove
from telos.workspace.threads import Background

from .confinement import Mount
from .execute import backend
from .installing import Installing
from .kept_checkouts import is_large, reused
from .mounts import Mounts
from .sandbox import Sandbox
from .selftest import self_test


def _core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


CORES = _core_count()

_BORROWED = "/run/telos/objects"


class Sandboxes:
    """`trusted` is the base's tree: `setup` runs on it wherever that gives the same result."""

    def __init__(self, objects: Objects, scratch: Path, mounts: Mounts, trusted: str) -> None:
        self.objects = objects
        self.scratch = scratch
        self.mounts = mounts
        self.trusted = trusted
        # A kept checkout can read the objects of the base, so a build that holds out a test of the base uses none.
        self.may_reuse = True
        self.cancelled = threading.Event()
        self.cores = threading.Semaphore(max(2, CORES))
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._idle = threading.Condition()
        self._sandboxes: set[Path] = set()
        self._proven = False
        self.installing = Installing(objects, mounts, trusted, self._bare)

    def folder(self) -> Path:
        folder = self.scratch / str(next(self._numbers))
        folder.mkdir()
        return folder

    def stop(self) -> None:
        """Ends whatever is still running, as after Ctrl-C, and waits for its sandbox to be cleared."""
        self.cancelled.set()
        with self._idle:
            self._idle.wait_for(lambda: not self._sandboxes, timeout=5)
        trim()

    def start_setup(self, suite: Suite) -> None:
        """Runs the base's `setup` ahead of the jobs that will wait for it. It is they that report its failure."""
        if suite.setup and backend.RELOCATES:
            Background(partial(self.installing.install_base, suite))

    def forget_failed_setups(self) -> None:
        self.installing.failed.clear()

    def prove_sandbox(self) -> None:
        with self._lock:
            if not self._proven:
                self_test(self.folder())
                self._proven = True

    def prove_network(self) -> None:
        self_test(self.folder(), network=True)

    @contextmanager
    def sandbox(
        self, tree: str, suite: Suite, programs: Sequence[str] = (), at: Path | None = None
    ) -> Iterator[Sandbox]:
        """A sandbox with the suite's tools and setup. A copy that is made `at` a given folder is kept afterwards."""
        with ExitStack() as stack:
            sandbox = stack.enter_context(
                self._bare(tree, suite, programs, at, may_reuse=self.may_reuse and at is None)
            )
            if suite.setup:
                stack.enter_context(self.installing.given_to(sandbox, tree))
            self.mounts.show_untracked(sandbox, programs)
            yield sandbox

    @contextmanager
    def _bare(
        self, tree: str, suite: Suite, programs: Sequence[str] = (), at: Path | None = None, *, may_reuse: bool = False
    ) -> Iterator[Sandbox]:
        proof = Background(self.prove_sandbox)
        folder = self.folder()
        root = self.mounts.root
        self._sandboxes.add(folder)
        stack = ExitStack()
        try:
            if self.cancelled.is_set():
                raise KeyboardInterrupt
            slot = None
            if may_reuse and backend.RELOCATES and is_large(self.objects, tree):
                kept = cache_folder() / "checkouts" / short(digest("cache", str(self.mounts.git_dir)))
                slot = stack.enter_context(reused(self.objects, kept, tree, self.trusted))
            if slot:
                copy = slot.tree
            else:
                copy = at or folder / "tree"
                check_out(self.objects, tree, copy)
            private = (keys_folder(), cache_folder(), Path.home(), root, self.mounts.git_dir, self.scratch)
            sandbox = Sandbox(
                folder, copy, root, suite, self.mounts.settings, private, self.cancelled, self.mounts.needs.probes
            )
            if slot:
                (copy / ".git/objects/info/alternates").write_text(_BORROWED + "\n")
                sandbox.outside.append(Mount(slot.store, _BORROWED))
            if release := self.installing.release(tree, suite):
                add_release(self.objects.git, copy, tree, release)
            recipe = self.installing.recipe(tree, suite)
            self.mounts.show_tools(sandbox, [*programs, *recipe.programs])
            made = (path for installer in recipe.installers.values() for path in installer.search)
            sandbox.search = (
                *(os.path.normpath(os.path.join(sandbox.root, suite.cwd, path)) for path in made),
                *sandbox.search,
            )
            proof.result()
            yield sandbox
        finally:
            proof.wait()
            stack.close()
            Background(partial(self._clear, folder))

    def _clear(self, folder: Path) -> None:
        """Only `stop` waits for this."""
        remove(folder)
        with self._idle:
            self._sandboxes.remove(folder)
            self._idle.notify_all()
