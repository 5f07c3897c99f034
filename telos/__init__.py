"""A build gate for teams whose code is written by AI agents. `docs/commands.md` describes these operations."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .controller.certifying import certify, check
    from .controller.commissions import Terms, build, propose
    from .controller.replaying import replay
    from .controller.verifying import verify
    from .gate.done import done
    from .gate.verdict import Finding, Verdict

__all__ = ["Finding", "Terms", "Verdict", "build", "certify", "check", "done", "propose", "replay", "verify"]

# Each is imported on first use, so that the command line starts quickly.
_HOMES = {
    "Finding": "gate.verdict",
    "Terms": "controller.commissions",
    "Verdict": "gate.verdict",
    "build": "controller.commissions",
    "certify": "controller.certifying",
    "check": "controller.certifying",
    "done": "gate.done",
    "propose": "controller.commissions",
    "replay": "controller.replaying",
    "verify": "controller.verifying",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'telos' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
