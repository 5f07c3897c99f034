"""What the languages need of a sandbox. This package may not import `languages`, so its callers pass this in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from telos.merkle_dag.plan import Suite


@dataclass(frozen=True)
class Needs:
    # The programs that every sandbox gets, if this machine has them.
    programs: tuple[str, ...]
    # What shows that a folder holds a whole installation of one, as patterns of paths in it.
    install_marks: tuple[str, ...]
    # By language: the folder of what it runs inside the sandbox.
    probes: Mapping[str, Path]
    # Variables for `setup`. Each names a file among the probes, as `language/file`.
    setup_variables: Mapping[str, str]
    is_manifest: Callable[[str], bool]
    # For a suite with no `setup`: the git-ignored folders that it takes from the user's checkout.
    borrowed_folders: Callable[[Suite], tuple[str, ...]]
    # For a suite with no `setup`: a program to use in the place of the one that its command finds, if any.
    stand_in: Callable[[Suite, Path | None], Path | None]
