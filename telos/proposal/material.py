"""What a reviewer is sent. It never includes the workshop, or another reviewer's answer in this run."""

from collections.abc import Iterator, Sequence

from telos.council.excerpts import in_brief
from telos.council.reading import diff_of
from telos.council.situation import existing_targets
from telos.gate.ledger.events import Carried
from telos.gate.review.judgment import Sent, Stage
from telos.gate.review.packets import DOCUMENT
from telos.merkle_dag.hashing import content_hash
from telos.merkle_dag.lineage import Frozen
from telos.merkle_dag.plan import FileSource, file_of
from telos.merkle_dag.tree import Artifact
from telos.workspace.git.objects import Item

from .plans import as_appended, as_toml, source_of
from .run import OpenRun

Items = Iterator[tuple[Sent, str]]


def material(run: OpenRun, stage: Stage, work: Sequence[Artifact], chars: int) -> Items:
    """The plan, its tests and the documents; then the `work` as diffs, or else the code that it will touch."""
    objects = run.project.objects
    plan = run.plan
    text = as_toml(source_of(objects, plan, contents=False))
    if not work:
        existing = ", ".join(existing_targets(run.project, run.start, plan)) or "none"
        text = f"# These exist already: {existing}\n{text}"
    yield Sent("plan", "plan", plan.hash), text
    for name, hashed in run.history.opened.inputs.items():
        if name.startswith(DOCUMENT):
            yield (
                Sent("document", name.removeprefix(DOCUMENT), hashed),
                run.journal.kept(hashed).decode("utf-8-sig", errors="replace"),
            )
    yield from _tests(run, stage)
    yield from _carried_concerns(run)
    for artifact in work:
        if artifact.path not in plan.files:
            text = diff_of(objects, artifact)
            yield Sent("diff", artifact.path, content_hash(text.encode())), text
    if not work:
        yield from _code(run, chars)


def _tests(run: OpenRun, stage: Stage) -> Items:
    """The plan's frozen files. The breakout is not shown those that are held out."""
    objects = run.project.objects
    plan = run.plan
    held_out = Frozen(plan.tasks, plan.files).held_out
    for path, entry in plan.files.items():
        if stage != "breakout" or path not in held_out:
            file = as_appended(objects, run.start, FileSource(path, objects.text(Item(entry.mode, entry.object))))
            note = "[The file stays as it is, and this is added at its end.]\n" * file.append
            yield Sent("test", path, entry.hash), f"{note}{file.content}"


def _carried_concerns(run: OpenRun) -> Items:
    earlier = [t for _, _, event in run.history.records if isinstance(event, Carried) for t in event.concerns]
    if text := "\n".join(dict.fromkeys(f"{t.seat} on {t.concern.scope}: {t.concern.claim}" for t in earlier)):
        yield Sent("concern", "left open by earlier plans for these paths", content_hash(text.encode())), text


def _code(run: OpenRun, chars: int) -> Items:
    """Context, up to one prompt's worth, with long files in brief. What does not fit is named."""
    objects = run.project.objects
    plan = run.plan
    tests = (file_of(selector) for task in plan.tasks for selector in (*task.tests, *task.held_out))
    files: dict[str, Item] = {}
    for path in (*tests, *plan.paths, *(path for task in plan.tasks for path in task.reads)):
        files |= objects.below(run.start, path)
    about = "\n".join(task.requirements for task in plan.tasks)
    left_out = []
    for path, item in files.items():
        if item.is_blob and len(text := in_brief(path, objects.text(item), about)) <= chars:
            chars -= len(text)
            yield Sent("code", path, objects.hashed(item).hash), text
        else:
            left_out.append(path)
    if text := "\n".join(left_out):
        yield Sent("code", "existing files that there was no room to show", content_hash(text.encode())), text
