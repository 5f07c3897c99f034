"""The steps of the gate that need no test to be run. They are numbered as in `contracts/gate.md`."""

from collections.abc import Iterator, Sequence

from telos.merkle_dag.paths import link_escapes
from telos.merkle_dag.tree import SYMLINK, bound

from .accounting import CERTIFY, settlement_findings, unexplained
from .authority import builder_findings, undated_findings
from .codes import Code
from .decide import decide
from .facts import Facts
from .ledger.evidence import RUNS, Evidence, Run, in_order, stray_files
from .market import market_findings
from .policy import FILE
from .requests import People
from .review.breakout import breakout
from .review.packets import Council, council_of
from .verdict import Finding


def audit(people: People, evidence: Sequence[Evidence], facts: Facts, *, quick: bool = False) -> Iterator[Finding]:
    """The steps that need no test to be run. A `quick` one only tells whether the tests are worth running."""
    yield from facts.faults
    if people.policy.halt and facts.files.keys() - {FILE}:
        yield Finding(
            Code.HALTED, f"an owner has halted all work: {people.policy.halt}", f"an owner takes `halt` out of {FILE}"
        )
    # 1. Each ledger is one whole, signed and closed chain, and each plan has the hashes that it claims.
    damaged = [item.opened for item in evidence if isinstance(item.opened, Finding)]
    yield from damaged
    runs, policy = in_order(evidence), people.policy
    yield from undated_findings(policy, runs, facts)
    for run in runs:
        # 2. Every signer is a controller in the base's policy, and not past its last day.
        for key in sorted(run.history.signers - policy.keys("controller").keys()):
            remedy = f"remove {RUNS}/{run.history.run}, then {CERTIFY} with a key that the base's policy lists"
            yield Finding(Code.UNKNOWN_SIGNER, f"the run is signed by {key}, which the base does not trust", remedy)
        # 3. The run has not been merged before, and the run that it follows is here or merged.
        yield from _lineage(run, {item.folder for item in evidence}, facts)
        if quick:
            continue
        # 4. The packets authorize the plan, and a breakout passed the work.
        yield from _authority(council_of(policy, run), people)
        # 5. Every task is settled, by a worker with the grant for it, and a forge passes the market gate.
        yield from settlement_findings(run)
        yield from builder_findings(policy, run)
        yield from market_findings(run, facts)
    # 6. The diff is exactly what was signed, and the evidence.
    yield from stray_files(facts.evidence_files, facts.runs_on_base)
    if facts.files and not evidence:
        yield Finding(Code.MISSING_LEDGER, "the branch has changes and no evidence", CERTIFY)
    if not damaged:
        yield from unexplained(runs, facts.files, facts.carried)
    # 7. No link leaves the repository, and the change merges into the base's tip.
    yield from tree_findings(facts)


def tree_findings(facts: Facts) -> Iterator[Finding]:
    for path in sorted(facts.links.keys() & facts.files.keys()):
        found = facts.files[path]
        is_new_link = found.after and found.after.mode == SYMLINK and bound(found.before) != bound(found.after)
        if is_new_link and link_escapes(path, facts.links):
            message = f"it links to {facts.links.get(path)}, outside the repository's files"
            yield Finding(Code.PATH_ESCAPE, message, "make it a file, or link within the repository", path=path)
    for path in facts.conflicts:
        yield Finding(Code.MERGE_CONFLICT, "it conflicts with the base", f"merge the base, then {CERTIFY}", path=path)


def _lineage(run: Run, present: set[str], facts: Facts) -> Iterator[Finding]:
    name, previous = run.history.run, run.history.opened.previous
    remedy = f"remove {RUNS}/{name}, then {CERTIFY}"
    if name in facts.runs_once_merged:
        yield Finding(Code.STALE_LINEAGE, f"the run {name} was merged once already, and its evidence is spent", remedy)
    if previous and previous not in present | facts.runs_on_base | facts.runs_once_merged:
        yield Finding(Code.STALE_LINEAGE, f"the run {name} follows the run {previous}, which is not here", remedy)


def _authority(council: Council, people: People) -> Iterator[Finding]:
    yield from decide(council, people).findings
    result = breakout(council, people)
    yield from result.findings
    if result.is_required and not result.seat and not result.findings:
        remedy = f"remove {RUNS}/{council.history.run}, then {CERTIFY}"
        yield Finding(Code.NOT_AUTHORIZED, "no model seat has passed this work in a breakout", remedy)
