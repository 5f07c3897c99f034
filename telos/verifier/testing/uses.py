"""Gathers how each changed file is used, so that the gate can tell the tests' files from the code."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from telos.gate.testing.outcomes import Report
from telos.gate.testing.outline import leaf_of
from telos.gate.testing.sides import Naming, Side, Use, side_of
from telos.languages.instrumenting import Instrumented
from telos.languages.launchers import Launch, launch_of
from telos.languages.layout import is_docs, is_manifest, is_plainly_test_side, is_prose, is_source, is_test_side
from telos.languages.registry import LANGUAGES, compiles_tests_with_code, language_of, traits_of
from telos.languages.sources import Sources
from telos.languages.statements import Changed, changed_statements
from telos.merkle_dag.plan import Suite, file_of
from telos.workspace.git.objects import Changes, Objects

_PACKAGES_OWN = re.compile(r"(^|/)_*(init|index|version|about)_*\.\w+$")
_LOGIC = re.compile(r"\b(def|class|function|func?|fn|lambda|record|interface)\b|=>")


@dataclass(frozen=True)
class Observed:
    """What the runs of a suite showed of the tree's files."""

    with_tests: frozenset[str] = frozenset()
    read: frozenset[str] = frozenset()
    read_by_tests: frozenset[str] = frozenset()
    read_by_code: frozenset[str] = frozenset()

    @staticmethod
    def of(reports: Sequence[Report]) -> "Observed":
        return Observed(
            frozenset(file_of(test) for report in reports for test in report.cases if _is_a_test_of_its_own(test)),
            frozenset(path for report in reports for path in report.reads.files),
            frozenset(path for report in reports for path in report.reads.by_tests),
            frozenset(path for report in reports for path in report.reads.by_code),
        )


def _is_a_test_of_its_own(test: str) -> bool:
    """A doctest or a linter's verdict on a source file is not. Anything collected from a text file is."""
    path, _, name = test.partition("::")
    if not name or compiles_tests_with_code(path):
        return False
    return not is_source(path) or re.match(r"(?i)test[^.]*$", leaf_of(test)) is not None


class Uses:
    """`changes` lead from `base` to `tree`. A file that the base has is judged by how the base uses it."""

    def __init__(self, objects: Objects, base: str, tree: str, changes: Changes, suites: Iterable[Suite]) -> None:
        self.changes = changes
        self.before = Sources(objects.files(base))
        self.after = Sources(objects.files(tree))
        self._opaque = [suite for suite in suites if traits_of(suite).is_opaque]
        self._namings: dict[str, tuple[Naming, Naming]] = {}

    @cached_property
    def launch(self) -> Launch:
        launches = [launch_of(self.before.files, suite) for suite in self._opaque]
        return Launch({p for each in launches for p in each.files}, {t for each in launches for t in each.tools})

    @cached_property
    def data(self) -> tuple[str, ...]:
        """The changed files that are not source. A run is watched to see which of them it reads."""
        return tuple(path for path in self.changes if not is_source(path))

    @cached_property
    def code_paths(self) -> list[str]:
        """The changed files in known languages that may be code. No run is needed to tell."""
        sides = self.sides(Observed())
        return [path for path in self.changes if language_of(path) and sides.get(path) != "tests" and not is_docs(path)]

    @cached_property
    def changed_statements(self) -> list[Changed]:
        return changed_statements(self.before, self.after, self.code_paths)

    @cached_property
    def changed_code(self) -> Instrumented:
        return Instrumented(self.after, self.changed_statements)

    def sides(self, observed: Observed) -> dict[str, Side]:
        """The side of each changed file that may be the tests'. All others are code."""
        self._find_namings([path for path in self.data if self._is_candidate(path, observed)])
        paths = {*self._namings, *self._importers, *self.launch.files, *observed.with_tests}
        sides = {path: side_of(self._use(path, observed)) for path in self.changes if path in paths}
        return {path: side for path, side in sides.items() if side != "code"}

    def imported_by_new_code(self, paths: Iterable[str]) -> set[str]:
        candidates = self.after.possible_importers(paths)
        return {path for path, own in candidates.items() if self._is_imported_by_code(self.after, path, own)}

    def _sources_of(self, path: str) -> Sources:
        old, _ = self.changes[path]
        if old:
            return self.before
        return self.after

    def _is_candidate(self, path: str, observed: Observed) -> bool:
        """Whether a file that is not source could be one that the tests take their expectations from."""
        if is_test_side(path):
            return True
        old, new = self.changes[path]
        if not old or is_manifest(path) or (new and path not in observed.read):
            return False
        # A test may ask that the manual names each option, so text that is only added to rewrites no expectation.
        return not (is_prose(path) and self._only_gains_lines(path))

    def _only_gains_lines(self, path: str) -> bool:
        new_lines = iter(self.after.files.text(path).splitlines())
        return all(line in new_lines for line in self.before.files.text(path).splitlines())

    def _use(self, path: str, observed: Observed) -> Use:
        named_by_tests, named_by_code = self._namings.get(path, (Naming.NONE, Naming.NONE))
        _, new = self.changes[path]
        importers = self._importers.get(path, set())
        sources = self._sources_of(path)
        return Use(
            is_source=is_source(path),
            has_a_tests_name=is_test_side(path),
            has_only_a_tests_name=is_plainly_test_side(path),
            launches_tests=path in self.launch.files,
            holds_tests=path in observed.with_tests,
            imported_by_code=self._is_imported_by_code(sources, path, importers),
            is_like_a_helper=self._is_like_a_helper(path) and _is_imported_by_tests(sources, path, importers),
            named_by_tests=named_by_tests,
            named_by_code=named_by_code,
            # No run can read a file that is deleted, so it is enough that the tests name it.
            was_read=path in observed.read or (new is None and bool(named_by_tests)),
            read_by_tests=path in observed.read_by_tests,
            read_by_code=path in observed.read_by_code,
        )

    def _is_like_a_helper(self, path: str) -> bool:
        language = language_of(path)
        if language is None or is_test_side(path):
            return False
        text = self.before.files.text(path)
        if re.search(LANGUAGES[language].helper_source, text, re.MULTILINE):
            return True
        # A package's first file and its version are the package's own, even where they hold nothing but values.
        holds_only_values = bool(text) and not _LOGIC.search(text) and not _PACKAGES_OWN.search(path)
        return holds_only_values and not self.before.imported_by(path)

    @cached_property
    def _importers(self) -> Mapping[str, set[str]]:
        """For each source file that may be the tests', the files that may import it."""
        paths = [p for p in self.changes if is_source(p) and (is_test_side(p) or self._is_like_a_helper(p))]
        found: dict[str, set[str]] = {path: set() for path in paths}
        for sources in (self.before, self.after):
            found |= sources.possible_importers(path for path in paths if self._sources_of(path) is sources)
        return found

    def _is_imported_by_code(self, sources: Sources, path: str, importers: Iterable[str]) -> bool:
        """Code that imports a package gets what the package's own first file imports, so that counts too."""
        for importer in sorted(importers):
            is_gateway = posixpath.basename(importer).partition(".")[0] in ("__init__", "index")
            if (is_test_side(importer) and not is_gateway) or path not in sources.imported_by(importer):
                continue
            if not is_test_side(importer):
                return True
            further = sources.possible_importers([importer])[importer]
            if any(importer in sources.imported_by(other) for other in further if not is_test_side(other)):
                return True
        return False

    def _find_namings(self, paths: list[str]) -> None:
        for sources in (self.before, self.after):
            own = [path for path in paths if path not in self._namings and self._sources_of(path) is sources]
            mentions = sources.mentions(name for path in own for name in path.split("/")[-2:])
            for path in own:
                self._namings[path] = _namings(sources, path, mentions)


def _is_imported_by_tests(sources: Sources, path: str, importers: Iterable[str]) -> bool:
    return any(path in sources.imported_by(importer) for importer in importers if is_test_side(importer))


def _namings(sources: Sources, path: str, mentions: Mapping[str, set[str]]) -> tuple[Naming, Naming]:
    """How closely the tests, and then the code, name a data file. A folder that holds code tells nothing."""
    folder, name = posixpath.split(path)
    by_name = sources.quoting(name, mentions[name])
    by_folder: frozenset[str] = frozenset()
    if folder and not sources.holds_code(folder):
        folder_name = posixpath.basename(folder)
        by_folder = sources.quoting(folder_name, mentions[folder_name])
    namings = {True: Naming.NONE, False: Naming.NONE}
    ranked = {Naming.FOLDER: by_folder, Naming.NAME: by_name, Naming.FOLDER_AND_NAME: by_folder & by_name}
    for naming, namers in ranked.items():
        namings |= dict.fromkeys(map(is_test_side, namers), naming)
    return namings[True], namings[False]
