"""A build gate for teams whose code is written by AI agents. `docs/commands.md` describes these operations."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .controller.build.build import build
    from .controller.build.propose import propose
    from .controller.build.start import Terms
    from .controller.certify.certify import certify
    from .controller.certify.check import check
    from .controller.history.replay import replay
    from .gate.done import done
    from .gate.verdict import Finding, Verdict
    from .verifier.verify import verify

__all__ = ["Finding", "Terms", "Verdict", "build", "certify", "check", "done", "propose", "replay", "verify"]

# Each is imported on first use, so that the command line starts quickly.
_HOMES = {
    "Finding": "gate.verdict",
    "Terms": "controller.build.start",
    "Verdict": "gate.verdict",
    "build": "controller.build.build",
    "certify": "controller.certify.certify",
    "check": "controller.certify.check",
    "done": "gate.done",
    "propose": "controller.build.propose",
    "replay": "controller.history.replay",
    "verify": "verifier.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'telos' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
