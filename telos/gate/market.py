"""The market gate: a forged product's DESIGN.md lists the files that each team built."""

import re
from collections.abc import Container, Iterable, Iterator

from telos.merkle_dag.plan import Plan
from telos.merkle_dag.tree import Artifact

from .codes import Code
from .facts import Facts
from .ledger.evidence import Run
from .verdict import Finding

DESIGN = "DESIGN.md"
_DESIGN_TASK = "design"
_WORKSTREAMS = "/tests/workstreams.json"
_DESIGN_CHECK = "/tests/check_design.py"


def product_folder(plan: Plan) -> str | None:
    """The folder of a forge's product. A forge is known by its plan, so no way of finishing its run can hide it."""
    for path in plan.files:
        folder = path.removesuffix(_WORKSTREAMS)
        if folder != path and folder + _DESIGN_CHECK in plan.files:
            return folder
    return None


def design_paths(runs: Iterable[Run]) -> Iterator[str]:
    for run in runs:
        if folder := product_folder(run.plan):
            yield f"{folder}/{DESIGN}"


def unlisted(design: str, folder: str, team: str, built: Iterable[Artifact], present: Container[str]) -> list[str]:
    """The files that a team built, that are still present, and that its section of the design leaves out."""
    if team == _DESIGN_TASK:
        return []
    pieces = re.split(r"(?m)^## +(.*?)\s*$", design)
    sections = dict(zip(pieces[1::2], pieces[2::2], strict=True))
    listed = {f"{folder}/{name}" for name in re.findall(r"(?m)^[-*] +`([^`\n]+)`", sections.get(team, ""))}
    written = {artifact.path for artifact in built if artifact.after}
    return sorted(path for path in written - listed if path in present)


def market_findings(run: Run, facts: Facts) -> Iterator[Finding]:
    folder = product_folder(run.plan)
    if folder is None:
        return
    path = f"{folder}/{DESIGN}"
    present = {name for name, artifact in facts.files.items() if artifact.after}
    for team, settled in run.settlements.items():
        if missing := unlisted(facts.designs.get(path, ""), folder, team, settled.artifacts, present):
            message = f"the market gate does not certify {team}: the design leaves out {', '.join(missing[:5])}"
            yield Finding(Code.DESIGN_MISMATCH, message, f"list them under `## {team}`, or forge it again", team, path)
