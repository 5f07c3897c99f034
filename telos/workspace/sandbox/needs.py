"""What the languages need of a sandbox. This package may not import `languages`, so its callers pass this in."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Files

Versions = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True)
class PrivateIndex:
    url: str = field(repr=False)
    user: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class Installer:
    """A script that a `setup` calls by name, with the files that lie beside it."""

    script: str
    lists: Mapping[str, str] = field(default_factory=dict)
    # The programs and folders of this machine that it and the tests need.
    programs: tuple[str, ...] = ()
    # The folders of programs that lead the PATH. Those that it makes are given from the suite's folder.
    search: tuple[str, ...] = ()
    # It keeps nothing that it made of the project's code, so its result on the base serves any tree with that recipe.
    only_fetches: bool = False


@dataclass(frozen=True)
class Recipe:
    """All that decides what a suite's `setup` makes of one tree."""

    installers: Mapping[str, Installer]
    # A hash of what each manifest, and each file that the line names, says about installing.
    inputs: Mapping[str, str]
    reads_tags: bool
    # The line does nothing but call an installer that `only_fetches`.
    only_fetches: bool = False

    @property
    def programs(self) -> list[str]:
        return [program for installer in self.installers.values() for program in installer.programs]


@dataclass(frozen=True)
class Needs:
    # The programs that every sandbox gets, if this machine has them.
    programs: tuple[str, ...]
    # What shows that a folder holds a whole installation of one, as patterns of paths in it.
    install_marks: tuple[str, ...]
    # By language: the folder of what it runs inside the sandbox.
    probes: Mapping[str, Path]
    recipe: Callable[[Suite, Files], Recipe]
    # The programs that telos brings, by the names under which a `setup` finds them.
    own_tools: Callable[[], Mapping[str, Path]]
    # The folders of the home in which installers keep their downloads.
    downloads: tuple[str, ...]
    # Those that the user or the base names, given the base's files and a suite's folder.
    private_indexes: Callable[[Files, str], list[PrivateIndex]]
    # What an installer prints when a source of packages cannot be used.
    unreachable: str
    # The project's own versions in a tree, and the files of a setup's result that must state another tree's.
    versions: Callable[[Files], Versions]
    relabelled: Callable[[Path, Path, Versions, Files], Iterable[tuple[str, str]]]
    # For a suite with no `setup`: the git-ignored folders that it takes from the user's checkout.
    borrowed_folders: Callable[[Suite], tuple[str, ...]]
    # For a suite with no `setup`: a program to use in the place of the one that its command finds, if any.
    stand_in: Callable[[Suite, Path | None], Path | None]
