"""Reads people's answers as they are stored, without checking their signatures."""

from telos.gate.ledger.evidence import ANSWERS
from telos.workspace.git.repository import Git
from telos.workspace.storage.store import Store


def stored_answers(git: Git, store: Store) -> dict[str, bytes]:
    """The answers in this clone's store and in the checkout, by file name."""
    in_checkout = {path.name: path.read_bytes() for path in (git.root / ANSWERS).glob("*.json")}
    return store.answers() | in_checkout
