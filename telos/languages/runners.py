"""Test runners: small modules behind one protocol."""

from importlib import import_module
from typing import cast

from telos.merkle_dag.plan import Suite

from .protocol import Runner

_MODULES = {"pytest": "python", "unittest": "python"}


def runner_for(suite: Suite) -> Runner:
    return cast(Runner, import_module(f"{__name__}.{_MODULES.get(suite.runner, suite.runner)}"))
