"""Gathers the facts about a change that need no test to be run."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from telos.gate.accounting import is_plain_match, signed_steps
from telos.gate.codes import Code
from telos.gate.errors import Refused, Unavailable
from telos.gate.facts import Facts
from telos.gate.ledger.evidence import ANSWER_FILE, RUN_FILE, RUNS, Evidence, Run, in_order
from telos.gate.market import design_paths
from telos.gate.requests import Answer
from telos.gate.verdict import Finding, finding_of
from telos.merkle_dag import limits
from telos.merkle_dag.hashing import public_key
from telos.merkle_dag.paths import EVIDENCE
from telos.merkle_dag.tree import SYMLINK, Artifact, Entry
from telos.workspace.git import refs
from telos.workspace.git.merging import carried, merged
from telos.workspace.git.objects import Changes, Objects
from telos.workspace.git.screening import screened
from telos.workspace.storage import keys
from telos.workspace.storage.archive import run_names, stored_file, stored_run

from .project import Project


@dataclass(frozen=True)
class Change:
    """A head against the base. The diff runs from `old` to `new`, and the tests run on `judged`."""

    project: Project
    merge_base: str
    old: str
    new: str
    judged: str
    conflicts: list[str]

    @staticmethod
    def of(project: Project, head: str) -> "Change":
        objects = project.objects
        project.harness.installing.head = head
        bases = refs.merge_bases(project.git, project.base, head)
        old, new = objects.tree_of(bases[0]), objects.tree_of(head)
        judged, conflicts = new, list[str]()
        if bases != [project.base]:
            judged, conflicts = merged(objects, project.base, head)
        was, now, tip = (set(run_names(objects, tree)) for tree in (old, new, objects.tree_of(project.base)))
        if not conflicts and (len(bases) > 1 or (now - was) & tip):
            # With several merge bases, or part of the branch squashed into the base, only the merge's diff is true.
            old, new = objects.tree_of(project.base), judged
        return Change(project, bases[0], old, new, objects.without_evidence(judged), conflicts)

    @cached_property
    def _diff(self) -> tuple[Changes, Changes]:
        """The changes to the code, and those under `.telos`."""
        objects, trees = self.project.objects, (self.old, self.new)
        evidence = objects.changes(
            *(objects.edited(None, {EVIDENCE: objects.locate(tree, EVIDENCE)}) for tree in trees)
        )
        return objects.changes(*map(objects.without_evidence, trees)), evidence

    @cached_property
    def evidence(self) -> list[Evidence]:
        """The runs that the branch adds. Those already on the base are never judged again."""
        objects, tip = self.project.objects, self.project.objects.tree_of(self.project.base)
        added = {match[1] for path, (_, now) in self._diff[1].items() if now and (match := RUN_FILE.fullmatch(path))}
        found = [stored_run(objects, self.new, name) for name in sorted(added) if not self._is_on(tip, name)]
        for item in found:
            if isinstance(item.opened, Run):
                item.secrets.update(_secrets(item.opened))
        return found

    def _is_on(self, tree: str, run: str) -> bool:
        return self.project.objects.locate(tree, f"{RUNS}/{run}") is not None

    def facts(self, evidence: Sequence[Evidence], own_answers: Sequence[Answer] = ()) -> Facts:
        objects, runs = self.project.objects, in_order(evidence)
        steps = signed_steps(runs)
        # The screens read every changed blob, and hash it on the way, so they go first.
        marks = screened(objects, self._diff[0])
        files = self._files(steps.keys())
        evidence_changes = self._evidence_changes()
        answers, faults = self._answers(evidence_changes)
        return Facts(
            files=files,
            evidence_files=_artifacts(objects, evidence_changes),
            carried=self._carried(steps, files),
            marks=marks,
            conflicts=self.conflicts,
            links=self._links(files.values()),
            runs_on_base=self._on_base(runs),
            runs_once_merged=self._once_merged(runs),
            answers=[*answers, *own_answers],
            designs=self.designs(runs),
            faults=faults,
            now=self.project.clock(),
        )

    def _files(self, signed: Set[str]) -> dict[str, Artifact]:
        """Each path that is changed or signed, at the merge base and now."""
        objects, changes = self.project.objects, self._diff[0]
        unchanged = {p: (objects.find(self.old, p), objects.find(self.new, p)) for p in signed - changes.keys()}
        return {artifact.path: artifact for artifact in _artifacts(objects, changes | unchanged)}

    def _carried(self, steps: Mapping[str, list[Artifact]], files: Mapping[str, Artifact]) -> dict[str, Entry | None]:
        """Where the base moved under a signed path: the clean merge of the two, if there is one."""
        merges = {}
        for path, own in steps.items():
            if not is_plain_match(own, files[path]):
                with suppress(Refused):
                    merges[path] = carried(self.project.objects, self.project.harness.folder(), own, files[path])
        return merges

    def _evidence_changes(self) -> Changes:
        """A file that the base's tip has too, byte for byte, is no change to it."""
        objects = self.project.objects
        tip = objects.tree_of(self.project.base)
        return {
            path: (old, new) for path, (old, new) in self._diff[1].items() if not new or objects.find(tip, path) != new
        }

    def _links(self, files: Iterable[Artifact]) -> dict[str, str]:
        if any(artifact.after and artifact.after.mode == SYMLINK for artifact in files):
            return self.project.objects.links(self.judged)
        return {}

    def _on_base(self, runs: Sequence[Run]) -> frozenset[str]:
        """Of the runs that the branch names or touches, those that the base's tip holds."""
        tip = self.project.objects.tree_of(self.project.base)
        named = {name for run in runs for name in (run.history.run, run.history.opened.previous) if name}
        touched = {match[1] for path in self._diff[1] if (match := RUN_FILE.fullmatch(path))}
        return frozenset(name for name in named | touched if self._is_on(tip, name))

    def designs(self, runs: Sequence[Run]) -> dict[str, str]:
        return {path: self.project.objects.files(self.new).text(path) for path in design_paths(runs)}

    def _answers(self, changes: Changes) -> tuple[list[Answer], list[Finding]]:
        answers, faults = [], []
        for path in (path for path, (_, now) in changes.items() if now and ANSWER_FILE.fullmatch(path)):
            from telos.workspace.storage.signatures import opened

            try:
                data = stored_file(self.project.objects, self.new, path, limits.ANSWER_BYTES, Code.BAD_SIGNATURE)
                answers.append(opened(path.rpartition("/")[2], data or b""))
            except Refused as error:
                faults.append(finding_of(error, path))
        return answers, faults

    def _once_merged(self, runs: Sequence[Run]) -> frozenset[str]:
        present = {run.history.run for run in runs}
        found = set()
        for run in runs:
            opened = run.history.opened
            if opened.base != self.project.base and self._was_on_base(run.history.run, self._since(opened.base)):
                found.add(run.history.run)
            if opened.previous and opened.previous not in present and self._was_on_base(opened.previous, []):
                found.add(opened.previous)
        return frozenset(found)

    def _since(self, commit: str) -> list[str]:
        """What leaves out the history before a run's base, in which the run cannot have been merged."""
        if self.project.objects.info(commit):
            return [f"^{commit}"]
        if refs.is_shallow(self.project.git):
            cause = "this shallow clone does not reach back to the run's base"
            raise Unavailable(Code.HISTORY_UNAVAILABLE, cause, refs.FETCH)
        return []

    def _was_on_base(self, run: str, since: list[str]) -> bool:
        folder = f"{RUNS}/{run}"
        return bool(self.project.git.line("rev-list", "-1", "--full-history", self.project.base, *since, "--", folder))


def _artifacts(objects: Objects, changes: Changes) -> list[Artifact]:
    return [Artifact(path, objects.entry(old), objects.entry(new)) for path, (old, new) in changes.items()]


def _secrets(run: Run) -> dict[str, bytes]:
    """A secret in the environment is always checked. This machine's own are checked on the runs that it signed."""
    is_own = not run.history.signers.isdisjoint(map(public_key, keys.signing_seeds()))
    read: Callable[[str], bytes | None] = keys.secret_from_environment
    if is_own:
        read = keys.seat_secret
    seats = {review.packet.call.seat for _, review in run.history.reviews}
    return {seat: secret for seat in seats if (secret := read(seat))}
