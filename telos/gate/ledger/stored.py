"""Reads a stored ledger's lines and a stored plan, and refuses either if it is damaged."""

from collections.abc import Iterator

from telos.gate.codes import Code
from telos.gate.errors import Refused
from telos.merkle_dag.chain import FIRST, BadSignature, BrokenChain, LinePlace, Link, links
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.lineage import plan_from
from telos.merkle_dag.plan import Plan

RESTORE = "restore the evidence from git; or remove this branch's folders in .telos/runs and run `telos certify`"


def broken(cause: str) -> Refused:
    return Refused(Code.LEDGER_BROKEN, f"ledger.jsonl: {cause}", RESTORE)


def read_links(data: bytes, start: LinePlace = FIRST, *, signatures: bool = True) -> Iterator[tuple[Link, str]]:
    """Each line's link and hash, going on from `start`."""
    try:
        yield from links(data, start, signatures=signatures)
    except BadSignature as error:
        raise Refused(Code.BAD_SIGNATURE, f"ledger.jsonl: {error}", RESTORE) from None
    except BrokenChain as error:
        raise broken(str(error)) from None


def read_plan(data: bytes) -> Plan:
    try:
        return plan_from(data)
    except Malformed as error:
        raise Refused(Code.PLAN_TAMPERED, f"plan.json: {error}", RESTORE) from None
