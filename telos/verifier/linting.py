"""Runs the base's formatters, linters and type checkers on a tree, in the sandbox."""

import re
import shlex
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from shutil import which

from telos.gate.codes import Code
from telos.gate.errors import Unavailable
from telos.gate.verdict import Finding
from telos.languages.linter_lists import ListedCommand
from telos.languages.linters import Linter, kept_to, linters_of
from telos.languages.python.linter_setup import setup_with
from telos.languages.registry import LANGUAGES, RUNNERS
from telos.merkle_dag import limits
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Item
from telos.workspace.git.worker_changes import worker_changes
from telos.workspace.storage.home import remove
from telos.workspace.threads import together

from .checks import NO_SUITE
from .harness import SetupFailed
from .project import Project
from .testing.gather import lender

# The statuses with which a shell says that it could not start a program.
_NOT_STARTED = (126, 127)


@dataclass
class Linting:
    """`notes` gains a line for each tool that could not be used."""

    project: Project
    notes: list[str]
    # What each command said against each tree.
    _said: dict[tuple[tuple[str, ...], str], str | None] = field(default_factory=dict)

    @cached_property
    def linters(self) -> list[Linter]:
        if not self.project.policy.build.linters:
            return []
        return linters_of(self.project.objects.files(self.project.harness.trusted))

    def formatted(self, old: str, new: str, paths: Collection[str]) -> str:
        """`new`, with these paths formatted. A tool leaves a file alone if it would also rewrite it in `old`."""
        objects = self.project.objects
        for linter in (each for each in self.linters if each.rewrites):
            rewritten = self._rewritten(linter, new, paths)
            untidy = self._rewritten(linter, old, rewritten)
            new = objects.edited(new, {path: item for path, item in rewritten.items() if path not in untidy})
        return new

    def _rewritten(self, linter: Linter, tree: str, paths: Collection[str]) -> dict[str, Item | None]:
        objects = self.project.objects
        present = self._present(tree, paths)
        command = _command(linter.listed, present)
        if not command or not present:
            return {}
        folder = self.project.harness.folder()
        try:
            if self._run(linter, command, tree, folder / "tree") is None:
                return {}
            changes = worker_changes(objects, tree, folder / "tree", present, (), time.time_ns()).changes
            return {path: item for path, item in changes.items() if item}
        finally:
            remove(folder)

    def findings(self, old: str, new: str, *, before_the_work: bool = False) -> list[Finding]:
        """What the linters hold against `new` and not against `old`."""
        linters = [each for each in self.linters if not each.rewrites]
        if before_the_work:
            linters = [each for each in linters if each.role == "reads_alone"]
        found = together(partial(self._finding, linter, old, new) for linter in linters)
        return [finding for finding in found if finding]

    def _finding(self, linter: Linter, old: str, new: str) -> Finding | None:
        paths = list(self.project.objects.changes(old, new))
        said = self._complaint(linter, new, paths)
        if said is None:
            self._require_unusable_before(linter, old, paths)
        if not said:
            return None
        said_before = self._complaint(linter, old, paths)
        message = f"the project's {linter.label} passes before this change, and fails after it"
        if said_before is None:
            return None
        if said_before:
            self.notes.append(f"{linter.label} fails before this change too, so only what it adds was held against it")
            if not _mentions(said, paths) - _mentions(said_before, paths):
                return None
            message = f"the project's {linter.label} finds more in the changed files than it did before"
            said = "".join(_about(said, paths))
        return Finding(Code.REGRESSION, message, "mend what it reports", output=said[-limits.FAILURE_CHARS :])

    def _require_unusable_before(self, linter: Linter, old: str, paths: Collection[str]) -> None:
        """A change must not get past a linter by keeping it from starting."""
        has_work = _command(linter.listed, self._present(old, paths))
        if has_work and self._complaint(linter, old, paths) is not None:
            cause = f"the project's {linter.label} runs before this change, and could not be started after it"
            raise Unavailable(Code.TESTS_UNAVAILABLE, cause, "mend what the note names, then run this again")

    def _complaint(self, linter: Linter, tree: str, paths: Collection[str]) -> str | None:
        command = _command(linter.listed, self._present(tree, paths))
        if not command:
            return ""
        if (command, tree) not in self._said:
            self._said[command, tree] = self._run(linter, command, tree)
        return self._said[command, tree]

    def _present(self, tree: str, paths: Collection[str]) -> tuple[str, ...]:
        return tuple(path for path in paths if self.project.objects.find(tree, path))

    def _run(self, linter: Linter, command: Sequence[str], tree: str, at: Path | None = None) -> str | None:
        """What the command said if it failed, "" if it passed, and None if it could not be run."""
        harness = self.project.harness
        command = kept_to(self.project.objects.listing(tree), command)
        programs = [name for name in command[:1] if "/" not in name]
        try:
            with harness.cores, harness.sandbox(tree, self._suite(linter), programs, at) as sandbox:
                search = '"$PWD/.venv/bin:$PWD/node_modules/.bin:$PATH"'
                script = f"export PATH={search}\n{shlex.join(command)} </dev/null >{sandbox.exchange}/said 2>&1"
                finished = sandbox.run(["/bin/sh"], {"NO_COLOR": "1"}, cwd="", stdin=script.encode())
                said = (sandbox.get("said") or b"").decode(errors="replace")
        except SetupFailed as error:
            return self._unusable(linter, f"it could not be installed: {str(error)[-300:]}")
        if finished.status in _NOT_STARTED:
            return self._unusable(linter, said[-300:])
        if finished.status or finished.stopped:
            return f"{said}\n{finished.stopped or f'It ended with status {finished.status}.'}"
        return ""

    def _unusable(self, linter: Linter, cause: str) -> str | None:
        self.notes.append(f"the project's {linter.label} was not run, so run it yourself: {cause.strip()}")
        return None

    def _suite(self, linter: Linter) -> Suite:
        """The suite that lends its tools. Python's linters are installed for it, unless it uses this machine's own."""
        suites = self.project.suites(self.project.harness.trusted)
        own = [suite for suite in suites if _is_in(suite, linter.language)]
        suite = lender(own or suites)
        is_this_machines = suite is not NO_SUITE and not suite.setup and which(linter.listed.words[0])
        if linter.language != "python" or is_this_machines:
            return suite
        return self._python_suite

    @cached_property
    def _python_suite(self) -> Suite:
        listed = [each.listed for each in self.linters if each.language == "python"]
        files = self.project.objects.files(self.project.harness.trusted)
        packages = [package for each in listed for package in each.packages]
        setup = setup_with(files, sorted({each.words[0] for each in listed}), packages)
        return Suite("command", (".venv/bin/python",), setup=setup)


def _is_in(suite: Suite, language: str) -> bool:
    if not language:
        return False
    is_its_program = re.fullmatch(LANGUAGES[language].program_name, suite.command[0]) is not None
    return is_its_program or RUNNERS.get(suite.runner) == language


def _command(listed: ListedCommand, paths: Sequence[str]) -> tuple[str, ...]:
    """Empty where there is nothing for it to do."""
    if not listed.patterns:
        return listed.words
    with suppress(re.error):
        wanted = [path for path in paths if all(re.search(pattern, path) for pattern in listed.patterns)]
        if given := [f"./{path}" for path in wanted if not any(re.search(each, path) for each in listed.excluded)]:
            return (*listed.words, *given)
    return ()


def _mentions(said: str, paths: Collection[str]) -> Counter[str]:
    """The lines that name any of the paths. Their numbers are left out, since an edit moves those."""
    return Counter(re.sub(r"[\d\s]+", "", line) for line in said.splitlines() if any(path in line for path in paths))


def _about(said: str, paths: Collection[str]) -> Iterator[str]:
    """The paragraphs that name any of the paths."""
    return (f"{part}\n\n" for part in said.split("\n\n") if any(path in part for path in paths))
