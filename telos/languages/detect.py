"""Works out how a repository's tests are installed and run, from its files alone."""

import re
from pathlib import Path
from typing import Protocol, cast

from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Files

from .registry import LANGUAGES, NAMES, RUNNERS, module_of


class Detector(Protocol):
    """The `detect` module of a language."""

    def suites(self, files: Files, root: Path) -> list[Suite]:
        """The suites of each of its projects. `root` is the user's checkout, which may hold an ignored environment."""

    def declared(self, files: Files, folder: str) -> set[str]:
        """The third-party requirements of its project in that folder."""


def _detector(language: str) -> Detector:
    return cast(Detector, module_of(language, "detect"))


def suites(files: Files, root: Path) -> list[Suite]:
    return [suite for language in NAMES for suite in _detector(language).suites(files, root)]


def declared(files: Files, suite: Suite) -> set[str]:
    """The third-party requirements that the suite's language declares in its folder."""
    for language in NAMES:
        if RUNNERS[suite.runner] == language or re.fullmatch(LANGUAGES[language].program_name, suite.command[0]):
            return _detector(language).declared(files, suite.cwd)
    return set()
