"""Reads the policy file in the user's checkout, and formats the tables that are written to it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Item

from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.policy import FILE, Policy
from telos.merkle_dag.documents import Malformed
from telos.verifier.opening import runnable_policy


def inline_table(values: Mapping[str, Any]) -> Item:
    table = tomlkit.inline_table()
    table.update(values)
    # tomlkit has no setting for the spaces inside the braces.
    return tomlkit.value(f"{{ {table.as_string()[1:-1]} }}")


def policy_in(path: Path) -> Policy:
    try:
        return runnable_policy(path.read_bytes())
    except FileNotFoundError:
        raise Invalid(Code.NO_POLICY, FILE, ["there is none in this checkout"], "run `telos init`") from None
    except Malformed as error:
        raise Invalid(Code.NO_POLICY, FILE, error.problems, "mend it") from None
