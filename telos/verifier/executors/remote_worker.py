"""What runs in a Dask worker: keeps the trees that it is sent, and runs jobs on them as the local executor does."""

import asyncio
import atexit
import logging
import shutil
import tempfile
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from telos.gate.codes import Code
from telos.gate.errors import Refused, TelosError, Unavailable
from telos.gate.testing.outcomes import Report
from telos.languages.needs import NEEDS
from telos.merkle_dag.hashing import digest, short
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git
from telos.workspace.sandbox.mounts import Mounts
from telos.workspace.sandbox.sandboxes import Sandboxes
from telos.workspace.storage.home import remove, scratch

from .local import OWN_PYTHON, Local
from .messages import Hello, Message, Order, Pack, Stop, WorkerReply, edition

_LOG = logging.getLogger("distributed.worker.telos")
_TREES_NAMED = 200


async def serve(data: bytes, dask_worker: Any) -> bytes:
    """Jobs run in the worker's own threads, so `--nthreads` bounds them however many controllers there are."""
    message = msgspec.msgpack.decode(data, type=Message)
    threads = None
    if isinstance(message, Order):
        threads = dask_worker.executor
    reply = await asyncio.get_running_loop().run_in_executor(threads, _remote_worker().answer, message)
    return msgspec.msgpack.encode(reply)


@cache
def _remote_worker() -> "RemoteWorker":
    stack = ExitStack()
    atexit.register(stack.close)
    return RemoteWorker(stack.enter_context(scratch()))


@dataclass
class RemoteWorker:
    folder: Path
    _trees: dict[str, list[str]] = field(default_factory=dict)
    _stopped: dict[str, threading.Event] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def answer(self, message: Message) -> WorkerReply:
        try:
            match message:
                case Hello():
                    if message.edition != edition():
                        raise _unfit("it has another version of telos", "install the controller's version on it")
                    return WorkerReply(trees=tuple(self._trees.get(message.root, [])[-_TREES_NAMED:]))
                case Pack():
                    self._keep(message)
                case Order():
                    return WorkerReply(report=self._run(message))
                case Stop():
                    self._stopped.setdefault(message.command, threading.Event()).set()
        except TelosError as error:
            return WorkerReply(error=(error.code, error.message, error.remedy), blocks=isinstance(error, Refused))
        except KeyboardInterrupt:
            return WorkerReply(error=(Code.TESTS_UNAVAILABLE, "its job was stopped", "run this again"))
        return WorkerReply()

    def _store(self, root: str, tree: str) -> Git:
        folder = self.folder / f"{short(digest('cache', root))}-{len(tree)}"
        with self._lock:
            if folder.exists():
                return Git(folder, folder / ".git", folder / ".git")
            folder.mkdir()
            return Git.create(folder, is_sha256=len(tree) == 64)

    def _keep(self, pack: Pack) -> None:
        """Git names each object by hashing it, so a tree that is whole under its id is the tree that was meant."""
        git = self._store(pack.root, pack.tree)
        result = git.attempt("index-pack", "--stdin", stdin=pack.data)
        if pack.is_last and not result.returncode:
            result = git.attempt("rev-list", "--objects", "--quiet", pack.tree, "--")
        if result.returncode:
            cause = result.stderr.decode(errors="replace").strip()[:300]
            raise _unfit(f"the tree {pack.tree} did not arrive whole: {cause}", "check its disk, then run this again")
        if pack.is_last:
            self._trees.setdefault(pack.root, []).append(pack.tree)
            _LOG.info("telos: received the tree %s", pack.tree)

    def _run(self, order: Order) -> Report:
        if not {order.tree, order.trusted} <= set(self._trees.get(order.root, ())):
            raise _unfit(f"it was not sent the tree {order.tree}", "run this again")
        mounts, folder = _mounts(order), Path(tempfile.mkdtemp(dir=self.folder))
        _LOG.info("telos: running shard %d of %d on %s", order.job.shard[0] + 1, order.job.shard[1], order.tree)
        try:
            with closing(Objects(self._store(order.root, order.tree))) as objects:
                sandboxes = Sandboxes(objects, folder, mounts, order.trusted)
                # Only the controller knows whether the base holds a test that is held out.
                sandboxes.may_reuse = False
                sandboxes.cancelled = self._stopped.setdefault(order.command, threading.Event())
                report = Local(sandboxes).run(order.job, order.tree)
        finally:
            remove(folder)
        if report.fault:
            # A worker that is being killed can lose its sandbox first, and must not live to blame the change.
            time.sleep(1)
        return report


def _mounts(order: Order) -> Mounts:
    """A worker that lacks something says so. Its tests would fail, and the change would get the blame."""
    root, suite = Path(order.root), order.job.suite
    mounts = Mounts(
        root, root / ".git", order.settings, NEEDS, lambda p: any(map(Path(p).is_relative_to, order.mounted))
    )
    missing = [str(root / path) for path in order.mounted if not (root / path).exists()]
    program = suite.command[0]
    is_its_own = program.startswith("/") or ("/" not in program and "PATH" not in suite.env)
    if is_its_own and not suite.setup and program != OWN_PYTHON and not Path(program).is_relative_to(root):
        if not shutil.which(program, path=":".join(mounts.tools(suite).search)):
            missing.append(program)
    if missing:
        raise _unfit(f"it lacks {', '.join(missing)}", "put that on each worker, or give the suite a `setup`")
    return mounts


def _unfit(cause: str, remedy: str) -> Unavailable:
    return Unavailable(Code.TESTS_UNAVAILABLE, cause, remedy)
