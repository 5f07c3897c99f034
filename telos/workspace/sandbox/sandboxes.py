"""Makes sandboxes on this machine: checks a tree out, and gives it the suite's tools and setup."""

import itertools
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from telos.gate.errors import TelosError
from telos.merkle_dag.hashing import digest, short
from telos.merkle_dag.plan import Suite
from telos.workspace.git.checkout import check_out
from telos.workspace.git.objects import Objects
from telos.workspace.storage.home import cache_folder, keys_folder, remove

from . import setups
from .confinement import Mount
from .execute import backend
from .kept_checkouts import is_large, reused
from .mounts import Mounts
from .sandbox import Sandbox
from .selftest import self_test
from .toolchain import is_system


def _core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


CORES = _core_count()

# What a program needs in order to use this machine's network.
_TRUST = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS")
_ROUTES = re.compile(r"(?i)(https?|all|no)_proxy|pip_(extra_)?index_url|npm_config_registry|goproxy|gonosumdb|goflags")
# What `probe/telos_pip.py` prints.
_NO_PACKAGE = re.compile(r"telos (cannot get the package.{0,300})")
_BORROWED = "/run/telos/objects"


class SetupFailed(Exception):
    """Carries what the setup printed."""

    @property
    def missing_package(self) -> str:
        """Why a package could not be had from the source that the project names, if that is what happened."""
        reasons = _NO_PACKAGE.findall(str(self))
        return "; ".join(dict.fromkeys(reasons))


def network_variables() -> dict[str, str]:
    """Proxies, mirrors and certificates, except any that holds a password."""
    return {
        name: value
        for name, value in os.environ.items()
        if (name in _TRUST and is_system(Path(value))) or (_ROUTES.fullmatch(name) and "@" not in value)
    }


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
        self._failed: dict[str, SetupFailed] = {}

    def folder(self) -> Path:
        folder = self.scratch / str(next(self._numbers))
        folder.mkdir()
        return folder

    def stop(self) -> None:
        """Ends whatever is still running, as after Ctrl-C, and waits for its sandbox to be cleared."""
        self.cancelled.set()
        with self._idle:
            self._idle.wait_for(lambda: not self._sandboxes, timeout=5)

    def forget_failed_setups(self) -> None:
        self._failed.clear()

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
        with self._bare(tree, suite, programs, at, may_reuse=self.may_reuse and at is None) as sandbox:
            if suite.setup and backend.RELOCATES:
                sandbox.install(*self._installed(tree, suite))
            elif suite.setup:
                self._set_up(sandbox)
            self.mounts.show_untracked(sandbox, programs)
            yield sandbox

    @contextmanager
    def _bare(
        self, tree: str, suite: Suite, programs: Sequence[str], at: Path | None, *, may_reuse: bool = False
    ) -> Iterator[Sandbox]:
        self.prove_sandbox()
        folder = self.folder()
        root = self.mounts.root
        self._sandboxes.add(folder)
        stack = ExitStack()
        try:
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
            self.mounts.show_tools(sandbox, programs)
            yield sandbox
        finally:
            stack.close()
            remove(folder)
            with self._idle:
                self._sandboxes.remove(folder)
                self._idle.notify_all()

    def _installed(self, tree: str, suite: Suite) -> tuple[Path, setups.Installed]:
        inputs = setups.inputs(self.objects, tree, suite, self.mounts.needs)
        tools = [str(path) for path in self.mounts.tools(suite).shown if not (path / "pyvenv.cfg").exists()]
        key = short(digest("cache", [suite.setup, suite.cwd, suite.env, str(self.mounts.root), tools, inputs]))
        folder = cache_folder() / "setups" / key

        def on(source: str) -> tuple[Path, setups.Installed]:
            def make(result: Path) -> setups.Installed:
                if key + source in self._failed:
                    raise self._failed[key + source]
                with self._bare(source, suite, (), None) as sandbox:
                    reads_show = setups.forget_reads(sandbox.tree)
                    try:
                        self._set_up(sandbox)
                    except SetupFailed as error:
                        self._failed[key + source] = error
                        raise
                    home = sandbox.folder / "home"
                    is_trusted = source == self.trusted
                    return setups.collect(
                        self.objects, source, sandbox.tree, home, result, reads_show, is_trusted=is_trusted
                    )

            return setups.cached(folder, self.objects, source, make)

        # What other trees will share is made from the base, so that no change's code can plant anything in it.
        if tree != self.trusted and inputs == setups.inputs(self.objects, self.trusted, suite, self.mounts.needs):
            try:
                on(self.trusted)
            except (SetupFailed, TelosError):
                folder = folder.with_name(f"{key}-{tree}")
        return on(tree)

    def _set_up(self, sandbox: Sandbox) -> None:
        env = network_variables()
        for name, path in self.mounts.needs.setup_variables.items():
            language, _, file = path.partition("/")
            env[name] = f"{sandbox.probe(language)}/{file}"
        finished = sandbox.run(["/bin/sh", "-ec", sandbox.suite.setup], env, network=True)
        if finished.status or finished.stopped:
            raise SetupFailed(f"{finished.output}\n{finished.stopped}".strip())
