"""`forge`: a pattern's plan, run through the ordinary pipeline."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import asdict

from telos.controller import runs
from telos.controller.build.start import JOBS, begin, carry_on
from telos.controller.build.starters import STARTER, keep_starter
from telos.gate.codes import Code
from telos.gate.decide import BUILT_IN_SUITE
from telos.gate.errors import Invalid
from telos.gate.market import product_folder
from telos.gate.verdict import Verdict
from telos.merkle_dag.compiler import compile_plan
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.hashing import canonical
from telos.merkle_dag.paths import path_problem
from telos.merkle_dag.plan import FileSource, PlanSource
from telos.verifier.opening import Where, controller_keys, open_project, silent
from telos.verifier.outcome import as_verdict
from telos.verifier.project import Progress, Project
from telos.workspace.git import refs
from telos.workspace.git.repository import Git
from telos.workspace.storage.store import Journal, Store

from .market import TeamPacket, market


class Forged(Verdict, frozen=True, kw_only=True):
    folder: str
    market: tuple[TeamPacket, ...]


@as_verdict
def forge(
    pattern: str,
    spec: Where,
    *,
    into: str | None = None,
    worker: str | None = None,
    base: str | None = None,
    host_ports: Sequence[int] = (),
    where: Where = ".",
    progress: Progress = silent,
) -> Verdict:
    """Gives a `Forged` once a run has begun. The product goes `into` a new folder, by default named as in the spec."""
    # Every build loads this module, and only a new forge needs the templates and the spec's schema.
    from . import catalogue
    from .rendering import render
    from .specs import read_spec

    chosen = catalogue.load(pattern)
    given = read_spec(chosen, Path(spec))
    into = (into or str(given.values.get("name", ""))).removesuffix("/")
    with open_project(where, base, progress, writes=True, host_ports=host_ports) as project:
        objects = project.objects
        head = refs.revision(project.git, "HEAD")
        tree = project.code_of(head)
        problem = path_problem(into)
        if not problem and objects.locate(tree, into):
            problem = "exists already"
        if problem:
            raise Invalid(
                Code.USAGE, f"the product's folder {into!r}", [f"it {problem}"], "name a new one with `--into`"
            )
        made = render(chosen, given, into, objects.files(tree).paths)
        files = {path: objects.hashed(objects.write(data, as_path=path)) for path, data in made.frozen.items()}
        frozen = tuple(FileSource(path, "") for path in files)
        try:
            plan = compile_plan(
                PlanSource(made.layout.goal, tuple(made.tasks), frozen, suites=(made.layout.suite,)), files
            )
        except Malformed as error:
            raise given.invalid(*error.problems) from None
        kept = {}
        if chosen.is_built_in:
            kept[BUILT_IN_SUITE] = canonical(made.layout.suite)
        journal = begin(project, head, plan, kept)
        if isinstance(journal, Verdict):
            return journal
        keep_starter(journal, made.starters)
        verdict = carry_on(project, journal, base, worker, JOBS, stop_at_decision=False)
        return _forged(project, journal, into, verdict)


def with_packets(verdict: Verdict, where: Where = ".") -> Verdict:
    """A build's verdict, as a `Forged` if its run is a forge's."""
    if not verdict.run or not verdict.plan_hash:
        return verdict
    journal = Store.of(Git.discover(Path(where))).journal(verdict.run)
    into = product_folder(journal.plan(verdict.plan_hash))
    if into is None:
        return verdict
    with open_project(where, runs.settings(journal).get("base"), silent, writes=True) as project:
        return _forged(project, journal, into, verdict)


def _forged(project: Project, journal: Journal, into: str, verdict: Verdict) -> Forged:
    packets = market(runs.attach(project, journal, controller_keys(project)), into, verdict.branch)
    fields = asdict(verdict)
    if STARTER in journal.history.workers:
        fields["notes"] += (
            "there is no model seat, so the pattern's starter was the worker, and its checks stood in for the breakout",
        )
    return Forged(**fields, folder=into, market=packets)
