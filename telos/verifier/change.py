"""Gathers the facts about a change that need no test to be run."""

from collections.abc import Sequence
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
        bases = refs.merge_bases(project.git, project.base, head)
        old, new = objects.tree_of(bases[0]), objects.tree_of(head)
        judged, conflicts = (new, []) if bases == [project.base] else merged(objects, project.base, head)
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
        signed = {
            path: (objects.find(self.old, path), objects.find(self.new, path))
            for path in steps.keys() - self._diff[0].keys()
        }
        marks = screened(objects, self._diff[0])
        files = {artifact.path: artifact for artifact in _artifacts(objects, self._diff[0] | signed)}
        moved: dict[str, Entry | None] = {}
        for path, own in steps.items():
            if not is_plain_match(own, files[path]):
                try:
                    moved[path] = carried(objects, self.project.harness.folder(), own, files[path])
                except Refused:
                    continue
        tip = objects.tree_of(self.project.base)
        named = {name for run in runs for name in (run.history.run, run.history.opened.previous) if name}
        touched = {match[1] for path in self._diff[1] if (match := RUN_FILE.fullmatch(path))}
        # A file that the base's tip has too, byte for byte, is no change to it.
        differing = {
            path: pair for path, pair in self._diff[1].items() if pair[1] is None or objects.find(tip, path) != pair[1]
        }
        answers, faults = self._answers(differing)
        has_link = any(artifact.after and artifact.after.mode == SYMLINK for artifact in files.values())
        return Facts(
            files=files,
            evidence_files=_artifacts(objects, differing),
            carried=moved,
            marks=marks,
            conflicts=self.conflicts,
            links=objects.links(self.judged) if has_link else {},
            runs_on_base=frozenset(name for name in named | touched if self._is_on(tip, name)),
            runs_once_merged=self._once_merged(runs),
            answers=[*answers, *own_answers],
            designs=self.designs(runs),
            faults=faults,
            now=self.project.clock(),
        )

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
        git, present, found = self.project.git, {run.history.run for run in runs}, set[str]()
        for run in runs:
            opened = run.history.opened
            # A run cannot have been merged before the commit that it began from.
            since = ["^" + opened.base] if self.project.objects.info(opened.base) else []
            if not since and refs.is_shallow(git):
                raise Unavailable(
                    Code.HISTORY_UNAVAILABLE, "this shallow clone does not reach back to the run's base", refs.FETCH
                )
            questions = [] if opened.base == self.project.base else [(run.history.run, since)]
            questions += [(opened.previous, [])] if opened.previous and opened.previous not in present else []
            for name, bound in questions:
                if git.line("rev-list", "-1", "--full-history", self.project.base, *bound, "--", f"{RUNS}/{name}"):
                    found.add(name)
        return frozenset(found)


def _artifacts(objects: Objects, changes: Changes) -> list[Artifact]:
    return [Artifact(path, objects.entry(old), objects.entry(new)) for path, (old, new) in changes.items()]


def _secrets(run: Run) -> dict[str, bytes]:
    """A secret in the environment is always checked. This machine's own are checked on the runs that it signed."""
    is_own = not run.history.signers.isdisjoint(map(public_key, keys.signing_seeds()))
    read = keys.seat_secret if is_own else keys.secret_from_environment
    seats = {review.packet.call.seat for _, review in run.history.reviews}
    return {seat: secret for seat in seats if (secret := read(seat))}
