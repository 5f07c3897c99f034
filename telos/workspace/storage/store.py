"""A controller's own records, under the git directory: runs in progress, transcripts, requests and answers."""

import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from telos.gate.codes import Code
from telos.gate.errors import Invalid, Refused, Unavailable
from telos.gate.ledger.events import Event, Opened
from telos.gate.ledger.evidence import LEDGER
from telos.gate.ledger.history import History
from telos.gate.ledger.stored import read_plan
from telos.gate.verdict import Finding
from telos.merkle_dag.chain import line_hash, signed_line
from telos.merkle_dag.hashing import Shape, content_hash, short
from telos.merkle_dag.lineage import plan_bytes
from telos.merkle_dag.plan import Plan
from telos.workspace.git.repository import Git

from .home import locked, write_whole

# A ledger in which a seat raised a concern holds one of these.
CONCERN_MARKS = ('"claim":', '"hard_stops":')


class Raised(Shape, frozen=True):
    """A request that awaits a person, and the branch that its answer belongs on."""

    finding: Finding
    run: str
    branch: str = ""


class Journal:
    """One run's ledger, with the plans and texts that it names by hash. A lock lets one writer append at a time."""

    def __init__(self, folder: Path, *, signatures: bool = True) -> None:
        self.folder = folder
        self.history = History()
        self._signatures = signatures
        self._offset = 0
        self._lock = threading.RLock()
        self._depth = 0
        self._plans: dict[str, Plan] = {}
        self._catch_up()

    @staticmethod
    def create(folder: Path, ledger: bytes, kept: Mapping[str, bytes]) -> "Journal":
        """The ledger is written last, so a run that exists has all that it names."""
        for hashed, content in kept.items():
            write_whole(_blob(folder, hashed), content)
        write_whole(folder / LEDGER, ledger)
        return Journal(folder)

    def _catch_up(self) -> None:
        """Reads what others have appended. A last line with no end is what a crash left, and is ignored."""
        with open(self.folder / LEDGER, "rb") as file:
            file.seek(self._offset)
            data = file.read()
        data = data[: data.rfind(b"\n") + 1]
        # The last line's signature covers the lines before it, through their hashes.
        last = data.rfind(b"\n", 0, -1) + 1
        self.history.extend(data[:last], signatures=False)
        self.history.extend(data[last:], signatures=self._signatures)
        self._offset += len(data)

    @contextmanager
    def current(self) -> Iterator[History]:
        """The history, up to date, with every other writer kept out meanwhile."""
        with self._lock, ExitStack() as stack:
            if not self._depth:
                stack.enter_context(locked(self.folder / LEDGER))
                self._catch_up()
            self._depth += 1
            try:
                yield self.history
            finally:
                self._depth -= 1

    def lines(self, seed: bytes, *events: Event) -> bytes:
        """The lines that these events would add."""
        return _lines(seed, len(self.history.records), self.history.head, events)

    def append(self, seed: bytes, *events: Event) -> None:
        with self.current() as history:
            if history.closed:
                raise Refused(Code.LEDGER_BROKEN, f"the run {history.run} is closed", "start a new run")
            self.add_lines(self.lines(seed, *events))

    def add_lines(self, data: bytes) -> None:
        with self.current() as history:
            with open(self.folder / LEDGER, "r+b") as file:
                file.truncate(self._offset)
                file.seek(self._offset)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            history.extend(data, signatures=False)
            self._offset += len(data)

    @property
    def ledger(self) -> bytes:
        return (self.folder / LEDGER).read_bytes()[: self._offset]

    def keep(self, data: bytes) -> str:
        hashed = content_hash(data)
        if not _blob(self.folder, hashed).exists():
            write_whole(_blob(self.folder, hashed), data)
        return hashed

    def kept(self, hashed: str) -> bytes:
        data = _blob(self.folder, hashed).read_bytes()
        if content_hash(data) != hashed:
            raise Refused(Code.LEDGER_BROKEN, f"{_blob(self.folder, hashed)} was altered", "start a new run")
        return data

    def keep_plan(self, plan: Plan) -> None:
        write_whole(_blob(self.folder, plan.hash), plan_bytes(plan))

    def plan(self, hashed: str) -> Plan:
        """A plan as read back from disk, with its hashes computed again."""
        if hashed not in self._plans:
            plan = read_plan(_blob(self.folder, hashed).read_bytes())
            if plan.hash != hashed:
                raise Refused(Code.PLAN_TAMPERED, "the stored plan is not the one in the ledger", "start a new run")
            self._plans[hashed] = plan
        return self._plans[hashed]

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keeps a second `build` out, for as long as this process lives."""
        path = self.folder / "builder"
        with ExitStack() as stack:
            try:
                # `is_being_built` takes this lock briefly under the ledger's lock, so it cannot make this attempt fail.
                with self.current():
                    descriptor = stack.enter_context(locked(path, wait=False))
            except BlockingIOError:
                cause = f"the run {self.history.run} is held by {path.read_text() or 'another process'}"
                raise Unavailable(Code.RUN_BUSY, cause, "wait for that process, or stop it") from None
            os.ftruncate(descriptor, 0)
            os.write(descriptor, f"process {os.getpid()} on {os.uname().nodename}".encode())
            yield

    def is_being_built(self) -> bool:
        try:
            with self.current(), locked(self.folder / "builder", wait=False):
                return False
        except BlockingIOError:
            return True


def _blob(folder: Path, hashed: str) -> Path:
    return folder / "kept" / hashed.removeprefix("blake3:").replace("/", "")


def _lines(seed: bytes, seq: int, head: str, events: tuple[Event, ...]) -> bytes:
    lines = []
    for number, event in enumerate(events, seq):
        lines.append(signed_line(seed, number, head, round(time.time(), 3), event))
        head = line_hash(lines[-1])
    return b"".join(line + b"\n" for line in lines)


@dataclass(frozen=True)
class Store:
    """The folder in which a controller keeps its runs, requests, answers and halts.

    `beneath` is a second store that is only read: its runs, answers and halts are listed along with this one's.
    That lets a command work in a scratch store, and still see what the repository's own store holds.
    """

    folder: Path
    beneath: "Store | None" = None

    @staticmethod
    def of(git: Git) -> "Store":
        return Store(git.common_dir / "telos")

    @property
    def objects(self) -> Path:
        return self.folder / "objects"

    def open_run(self, seed: bytes, opened: Opened, *events: Event, kept: Mapping[str, bytes]) -> Journal:
        data = _lines(seed, 0, "", (opened, *events))
        folder = self.folder / "runs" / short(line_hash(data.partition(b"\n")[0]))
        return Journal.create(folder, data, kept)

    def run_folder(self, run: str) -> Path | None:
        found = [path.parent for path in self.folder.glob(f"runs/*/{LEDGER}") if path.parent.name.startswith(run)]
        if len(found) > 1:
            raise Invalid(Code.USAGE, repr(run), ["several runs start with that"], "give more of the run's id")
        if not found or not run:
            return None
        return found[0]

    def journal(self, run: str) -> Journal:
        if folder := self.run_folder(run):
            return Journal(folder)
        raise Invalid(Code.USAGE, repr(run), ["no such run was started in this clone"], "`telos status` lists the runs")

    def journals(self, *marks: str) -> list[Journal]:
        """Every run that can be read, oldest first. Signatures are not checked, so this must never pass a change.

        With `marks`, only the ledgers that hold one of those texts are parsed.
        """
        found = []
        if self.beneath:
            found = self.beneath.journals(*marks)
        for path in self.folder.glob(f"runs/*/{LEDGER}"):
            if marks and not _holds_any(path, marks):
                continue
            with suppress(Refused):
                found.append(Journal(path.parent, signatures=False))
        return sorted((j for j in found if j.history.records), key=lambda journal: journal.history.records[0].at)

    def raise_request(self, raised: Raised) -> None:
        write_whole(
            self.folder / "requests" / f"{short(raised.finding.request or '')}.json", msgspec.json.encode(raised)
        )

    def requests(self) -> list[Raised]:
        return [msgspec.json.decode(p.read_bytes(), type=Raised) for p in sorted(self.folder.glob("requests/*.json"))]

    def halts(self) -> dict[str, bytes]:
        own = {path.name: path.read_bytes() for path in self.folder.glob("halts/[0-9a-f]*.json")}
        if self.beneath:
            return own | self.beneath.halts()
        return own

    def keep_answer(self, name: str, data: bytes) -> None:
        write_whole(self.folder / "answers" / name, data)

    def answers(self) -> dict[str, bytes]:
        own = {path.name: path.read_bytes() for path in self.folder.glob("answers/[0-9a-f]*.json")}
        if self.beneath:
            return own | self.beneath.answers()
        return own


def _holds_any(ledger: Path, marks: tuple[str, ...]) -> bool:
    data = ledger.read_bytes()
    return any(mark.encode() in data for mark in marks)
