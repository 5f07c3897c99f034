"""Chooses the SSH key that a person signs with."""

from pathlib import Path

from telos.verifier.opening import Where
from telos.workspace.storage import signatures


def signing_key_file(given: Where | None, listed: dict[str, str]) -> Path:
    """The file that was given, or else the user's own key among those that the policy lists."""
    if given:
        return Path(given)
    return signatures.own_key(listed)
