"""Gathers what all the languages need of a sandbox. What only a `setup` needs is imported when it is called."""

from collections.abc import Iterable
from pathlib import Path

from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Files
from telos.workspace.sandbox.needs import Needs, PrivateIndex, Recipe, Versions

from .registry import LANGUAGES, runner_for, traits_of

_PROBES = {name: Path(__file__).parent / name / "probe" for name in LANGUAGES}


def _stand_in(suite: Suite, found: Path | None) -> Path | None:
    """A runner's module may have a `stand_in` function, with this signature."""
    own = getattr(runner_for(suite), "stand_in", None)
    if own is None:
        return None
    program: Path | None = own(suite, found)
    return program


def _recipe(suite: Suite, files: Files) -> Recipe:
    from .recipes import recipe_of

    return recipe_of(suite, files)


def _own_tools() -> dict[str, Path]:
    from .python.uv_program import uv_program

    return {"uv": uv_program()}


def _private_indexes(base: Files, folder: str) -> list[PrivateIndex]:
    from .python.private_indexes import private_indexes

    return private_indexes(base, folder)


def _versions(files: Files) -> Versions:
    from .python.versions import versions_in

    return versions_in(files)


def _relabelled(made: Path, root: Path, installed: Versions, files: Files) -> Iterable[tuple[str, str]]:
    from .python.versions import relabelled

    return relabelled(made, root, installed, files)


NEEDS = Needs(
    programs=tuple(program for language in LANGUAGES.values() for program in language.programs),
    install_marks=tuple(mark for language in LANGUAGES.values() for mark in language.install_marks),
    probes={name: folder for name, folder in _PROBES.items() if folder.is_dir()},
    recipe=_recipe,
    own_tools=_own_tools,
    downloads=tuple(folder for language in LANGUAGES.values() for folder in language.downloads),
    unreachable="|".join(language.unreachable for language in LANGUAGES.values()),
    private_indexes=_private_indexes,
    versions=_versions,
    relabelled=_relabelled,
    borrowed_folders=lambda suite: traits_of(suite).borrows,
    stand_in=_stand_in,
)
