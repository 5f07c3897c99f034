"""Works out how a repository's tests are installed and run, from its files alone."""

import re
from pathlib import Path
from typing import Protocol, cast

from msgspec.structs import replace

from telos.merkle_dag.paths import suite_problems
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Files

from .layout import is_manifest
from .makefiles import recipe_for_tests
from .projects import confined
from .registry import LANGUAGES, NAMES, RUNNERS, module_of
from .shell_lines import ShellLine, as_command, is_plain, lines_of


class Detector(Protocol):
    """The `detect` module of a language."""

    def suites(self, files: Files, root: Path) -> list[Suite]:
        """The suites of each of its projects. `root` is the user's checkout, which may hold an ignored environment."""

    def named(self, line: ShellLine, files: Files, root: Path) -> Suite | None:
        """The suite for a command at the root, if it starts one of the language's runners."""

    def declared(self, files: Files, folder: str) -> set[str]:
        """The third-party requirements of its project in that folder."""


def _detector(language: str) -> Detector:
    return cast(Detector, module_of(language, "detect"))


def suites(files: Files, root: Path) -> list[Suite]:
    present = (language for language in NAMES if _is_present(language, files))
    found = [suite for language in present for suite in _detector(language).suites(files, root)]
    return found or _from_scripts(files, root)


def _is_present(name: str, files: Files) -> bool:
    """This spares loading the detectors of the languages that a project does not have."""
    language = LANGUAGES[name]
    if any(path.endswith(language.suffixes) for path in files.paths):
        return True
    return any(re.search(f"(^|/)({language.manifest_path})$", path) for path in files.paths if is_manifest(path))


def _from_scripts(files: Files, root: Path) -> list[Suite]:
    """For a project whose tests no language finds: the test step of its CI, or else its Makefile's."""
    from .ci_steps import steps_that_test

    for step in steps_that_test(files):
        suite = suite_for(step.script, files, root)
        installs = suite.setup or "\n".join(step.setup)
        if "pip" in installs or "uv " in installs:
            # The sandbox has no Python to install into but a virtual environment.
            installs = f"{LANGUAGES['python'].installer}\n{_for_uv(installs)}"
        suite = confined(replace(suite, setup=installs, env=step.env | suite.env), step.folder)
        if not list(suite_problems([suite])):
            return [suite]
    target, recipe = recipe_for_tests(files, "")
    if any(line.words[0] not in ("echo", "true") for line in lines_of(recipe, {})):
        return [suite_for(f"make {target}", files, root)]
    return []


def _for_uv(script: str) -> str:
    return re.sub(r"(?m)^(python[\d.]* -m )?pip3? install", "uv pip install", script)


def suite_for(script: str, files: Files, root: Path) -> Suite:
    """The suite for a shell script at the root. Unless it only starts a known runner, its exit status decides."""
    lines = list(lines_of(script, {}))
    if len(lines) == 1 and all(map(is_plain, lines[0].words)):
        for language in NAMES:
            if suite := _detector(language).named(lines[0], files, root):
                return suite
    detected = (suite for language in NAMES for suite in _detector(language).suites(files, root) if not suite.cwd)
    setups = [*(suite.setup for suite in detected), module_of("python", "install").setup(files, "")]
    return Suite("command", as_command(script), setup=" && ".join(dict.fromkeys(filter(None, setups))))


def declared(files: Files, suite: Suite) -> set[str]:
    """The third-party requirements that the suite's language declares in its folder."""
    for language in NAMES:
        if RUNNERS[suite.runner] == language or re.fullmatch(LANGUAGES[language].program_name, suite.command[0]):
            return _detector(language).declared(files, suite.cwd)
    return set()
