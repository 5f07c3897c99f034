"""Runs jobs on a Dask scheduler's workers. A job whose worker is lost goes to another."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial

from telos.gate.codes import Code
from telos.gate.errors import Refused, Unavailable
from telos.gate.testing.outcomes import Report
from telos.languages.protocol import Job
from telos.workspace.sandbox.sandboxes import Sandboxes
from telos.workspace.storage.home import remove
from telos.workspace.threads import Background, together

from .addresses import is_safe
from .local import Local
from .messages import Hello, Message, Order, Pack, Stop, WorkerReply, edition
from .scheduler import Lost, Scheduler

# A job that has cost this many workers may be what kills them.
_LOSSES = 3
# Long enough for Dask to restart a worker that died.
_VACANT_SECONDS = 10
_TRANSFER_SECONDS = 600
_STOP_SECONDS = 3
_PACK_SIZE = "16m"


@dataclass
class _DaskWorker:
    address: str
    threads: int
    busy: int = 0
    # None until it has been asked.
    trees: set[str] | None = None
    sending: threading.Lock = field(default_factory=threading.Lock)


class Cluster:
    def __init__(self, address: str, sandboxes: Sandboxes) -> None:
        self._scheduler, self._sandboxes, self._local = Scheduler(address), sandboxes, Local(sandboxes)
        self._root, self._command = str(sandboxes.mounts.root), os.urandom(16).hex()
        self._workers: dict[str, _DaskWorker] = {}
        self._dropped: dict[str, Unavailable] = {}
        self._changed = threading.Condition()
        self._last_seen = time.monotonic()
        self._asked = 0.0
        self._unreachable: Unavailable | None = None
        self._travels = cache(self._is_self_contained)

    def slots(self, tree: str) -> int:
        if not self._travels(tree):
            return self._local.slots(tree)
        with self._changed:
            return sum(worker.threads for worker in self._present())

    def run(self, job: Job, tree: str) -> Report:
        if job.hidden or not self._travels(tree):
            return self._local.run(job, tree)
        mounts, trusted = self._sandboxes.mounts, self._sandboxes.trusted
        mounted = [path for path in mounts.settings.mount if os.path.isabs(path) and os.path.exists(path)]
        mounted += mounts.untracked(job.suite)
        # Only a setup reads the base.
        base = tree
        if job.suite.setup:
            base = trusted
        order = Order(self._command, self._root, job, tree, base, mounts.settings, tuple(mounted))
        losses = 0
        while True:
            with self._slot() as worker:
                try:
                    return self._run_on(worker, order)
                except Unavailable as error:
                    self._drop(worker.address, error.code, error.message, error.remedy)
                except Lost as error:
                    remedy = "see its log, and that it has telos installed; then run this again"
                    self._drop(worker.address, Code.TESTS_UNAVAILABLE, f"it never reported: {error}", remedy)
                    if (losses := losses + 1) == _LOSSES:
                        raise self._dropped[worker.address] from None

    def close(self) -> None:
        def stop(address: str) -> None:
            with suppress(Lost):
                self._scheduler.ask(address, Stop(self._command), _STOP_SECONDS)

        # After Ctrl-C, a worker may still be running a job that nobody waits for.
        together(partial(stop, worker.address) for worker in list(self._workers.values()) if worker.trees)

    def _is_self_contained(self, tree: str) -> bool:
        """Submodules and filters such as LFS fill a checkout from this clone, with what is not in the tree."""
        files = self._sandboxes.objects.files(tree)
        paths = files.paths
        return ".gitmodules" not in paths and not any(
            "filter=" in files.text(path) for path in paths if path.endswith(".gitattributes")
        )

    def _run_on(self, worker: _DaskWorker, order: Order) -> Report:
        with worker.sending:
            if worker.trees is None:
                worker.trees = set(self._ask(worker, Hello(self._root, edition()), _TRANSFER_SECONDS).trees)
            for tree in (order.trusted, order.tree):
                if tree not in worker.trees:
                    self._send(worker, tree, worker.trees)
                    worker.trees.add(tree)
        # The suite's limit binds each of two setups and the tests in turn.
        seconds = order.job.suite.timeout + _TRANSFER_SECONDS
        if order.job.suite.setup:
            # The setup may run twice: on the base, and on the change.
            seconds += 2 * order.job.suite.timeout
        report = self._ask(worker, order, seconds).report
        if report is None:
            raise Lost("its reply has no report")
        return report

    def _send(self, worker: _DaskWorker, tree: str, held: set[str]) -> None:
        """Sends the objects that are in none of the trees that it holds, and no history."""
        objects, folder = self._sandboxes.objects, self._sandboxes.folder()
        known = [other for other in held if other.isalnum() and objects.info(other)]
        wanted = "".join([f"{tree}\n", *(f"^{other}\n" for other in known)]).encode()
        options = ("--quiet", "--revs", "--window=0", f"--max-pack-size={_PACK_SIZE}", str(folder / "pack/pack"))
        try:
            (folder / "pack").mkdir()
            command = ("-c", "pack.useBitmaps=false", "pack-objects", *options)
            objects.git.run(*command, stdin=wanted, env=objects.git.reading_variables(folder))
            packs = sorted(folder.glob("pack/*.pack"))
            for path in packs:
                self._ask(worker, Pack(self._root, tree, path.read_bytes(), path == packs[-1]), _TRANSFER_SECONDS)
        finally:
            remove(folder)

    def _ask(self, worker: _DaskWorker, message: Message, seconds: float) -> WorkerReply:
        reply = self._scheduler.ask(worker.address, message, seconds)
        if reply.error:
            if reply.blocks:
                raise Refused(*reply.error)
            raise Unavailable(*reply.error)
        return reply

    @contextmanager
    def _slot(self) -> Iterator[_DaskWorker]:
        with self._changed:
            while not (free := [worker for worker in self._present() if worker.busy < worker.threads]):
                self._changed.wait(1)
            worker = min(free, key=lambda worker: worker.busy / worker.threads)
            worker.busy += 1
        try:
            yield worker
        finally:
            with self._changed:
                worker.busy -= 1
                self._changed.notify_all()

    def _present(self) -> list[_DaskWorker]:
        """The usable workers, of which there is at least one. The caller holds the lock."""
        while not self._sandboxes.cancelled.is_set():
            if self._unreachable:
                raise self._unreachable
            if time.monotonic() - self._asked > 1:
                self._refresh()
            elif self._workers:
                return list(self._workers.values())
            elif time.monotonic() - self._last_seen < _VACANT_SECONDS:
                self._changed.wait(0.5)
            else:
                cause = f"the scheduler at {self._scheduler.address} has no workers"
                vacant = Unavailable(Code.TESTS_UNAVAILABLE, cause, "start one with `dask worker`")
                raise next(reversed(self._dropped.values()), vacant)
        raise KeyboardInterrupt

    def _refresh(self) -> None:
        try:
            # In a thread of its own, since a caller of the Python API may be running an event loop in this one.
            listed = Background(self._scheduler.workers).result()
        except Unavailable as error:
            self._unreachable = error
            return
        if not self._asked or self._workers:
            self._last_seen = time.monotonic()
        self._asked = time.monotonic()
        for address in listed.keys() - self._dropped.keys():
            if is_safe(address):
                self._workers.setdefault(address, _DaskWorker(address, max(1, listed[address])))
            else:
                self._drop(address, Code.TESTS_UNAVAILABLE, "it is not on loopback and has no TLS", "start it with TLS")
        for address in self._workers.keys() - listed.keys():
            del self._workers[address]

    def _drop(self, address: str, code: Code, cause: str, remedy: str) -> None:
        with self._changed:
            self._dropped.setdefault(address, Unavailable(code, f"the Dask worker {address}: {cause}", remedy))
            if self._workers.pop(address, None):
                self._last_seen = time.monotonic()
