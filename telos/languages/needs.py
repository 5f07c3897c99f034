"""Gathers what all the languages need of a sandbox."""

from pathlib import Path

from telos.merkle_dag.plan import Suite
from telos.workspace.sandbox.needs import Needs

from .layout import is_manifest
from .registry import LANGUAGES, runner_for, traits_of

_PROBES = {name: Path(__file__).parent / name / "probe" for name in LANGUAGES}


def _stand_in(suite: Suite, found: Path | None) -> Path | None:
    """A runner's module may have a `stand_in` function, with this signature."""
    own = getattr(runner_for(suite), "stand_in", None)
    if own is None:
        return None
    program: Path | None = own(suite, found)
    return program


NEEDS = Needs(
    programs=tuple(program for language in LANGUAGES.values() for program in language.programs),
    install_marks=tuple(mark for language in LANGUAGES.values() for mark in language.install_marks),
    probes={name: folder for name, folder in _PROBES.items() if folder.is_dir()},
    setup_variables={name: path for each in LANGUAGES.values() for name, path in each.setup_variables.items()},
    is_manifest=is_manifest,
    borrowed_folders=lambda suite: traits_of(suite).borrows,
    stand_in=_stand_in,
)
