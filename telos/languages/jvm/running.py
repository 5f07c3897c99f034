"""What Maven and Gradle share: each module writes its reports, as JUnit XML, into the tree."""

import io
import os
import posixpath
import re
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from xml.etree import ElementTree

from msgspec.structs import replace

from telos.gate.testing.outcomes import WHOLE_RUN, Case, Report
from telos.languages import running
from telos.languages.other.junit import UNREADABLE, cases_in
from telos.languages.protocol import Job
from telos.languages.running import TreeTexts
from telos.workspace.sandbox.execute import Finished
from telos.workspace.sandbox.sandbox import Sandbox

from .classes import Canary, Classes

# A report that the tree supplies is deleted first. They are packed inside the sandbox, where a link can lead nowhere.
_SCRIPT = """\
reports() { find . -type f -name 'TEST-*.xml' -not -path '*/src/*' -not -path '*/test-classes/*' \\
  \\( -path '*/surefire-reports/*' -o -path '*/failsafe-reports/*' -o -path '*/build/test-results/*' \\) "$@"; }
reports -delete
"$@"
status=$?
reports -print0 | tar -cf "$0" --null -T -
exit $status
"""
_BUILD_FILES = ("pom.xml", ".gradle", ".gradle.kts", "maven.config")
# With any of these, a project may run only the tests that it lists or tags, and so leave the canary out.
_CHOOSES_TESTS = re.compile(
    r"<groups>|suiteXmlFile|<test>|<(in|ex)clude>[^<]*(Test|Suite)|include(Tags|Categories|Groups|Engines|Tests)"
    r"""|\b(in|ex)clude\b[ (]*["'][^:"'\n]*\*|\bsuites\b|-Dtest=|-Dgroups=|--tests"""
)
# The command and its variables, given the classes that are to run. None of them means all.
Command = Callable[[list[str]], tuple[list[str], dict[str, str]]]


def owns(path: str) -> bool:
    return path.endswith((".java", ".kt"))


def run_build(job: Job, sandbox: Sandbox, command: Command) -> Report:
    if fault := running.add_hidden(job, sandbox):
        return Report(fault=fault)
    files = TreeTexts(sandbox, (".java", ".kt", *_BUILD_FILES))
    classes = Classes(files)
    word = running.canary_name(sandbox.seed).title().replace(" ", "")
    canaries = {module: canary for module in list(classes.tests) if (canary := classes.canary(module, word))}
    for canary in canaries.values():
        _add_canary(sandbox, canary)
    words, env = command(_selected(job, classes, canaries))
    finished = sandbox.run(["/bin/sh", "-c", _SCRIPT, f"{sandbox.exchange}/reports", *words], env)
    try:
        found, of_canaries = _results(job, sandbox, classes, word)
    except (*UNREADABLE, tarfile.TarError):
        return running.faulted(finished, running.NO_REPORT)
    if not found and finished.status:
        return running.unloaded(job, finished, "it does not build, or ended without a report")
    settings = [*job.suite.command, *(files.text(path) for path in files.paths if path.endswith(_BUILD_FILES))]
    expected = canaries.keys() & {module for module, own in found.items() if _has_a_pass(own)}
    if any(map(_CHOOSES_TESTS.search, settings)):
        expected &= of_canaries.keys()
    if any(of_canaries[module] != {"failed"} for module in expected):
        return running.faulted(finished, running.FORGED)
    return _report(job, finished, classes, found)


def _add_canary(sandbox: Sandbox, canary: Canary) -> None:
    """A kept build has the same canary, so it is made as old as the test beside it."""
    if running.place(sandbox, canary.path, canary.source.encode()):
        status = (sandbox.tree / canary.sibling).stat()
        os.utime(sandbox.tree / canary.path, ns=(status.st_atime_ns, status.st_mtime_ns))


def _has_a_pass(cases: list[tuple[str, Case]]) -> bool:
    return any(result.outcome == "passed" for _, result in cases)


def _selected(job: Job, classes: Classes, canaries: dict[str, Canary]) -> list[str]:
    if running.is_whole(job):
        return []
    wanted = [path for paths in classes.tests.values() for path in paths if running.is_wanted(job, path)]
    if not wanted:
        return []
    own = (canaries[module].name for module in set(map(classes.module_of, wanted)) if module in canaries)
    return [*(name for path in wanted for name in classes.names_in(path)), *own]


def _results(
    job: Job, sandbox: Sandbox, classes: Classes, word: str
) -> tuple[dict[str, list[tuple[str, Case]]], dict[str, set[str]]]:
    """For each module, its tests and the outcomes of its canary."""
    found = defaultdict(list)
    of_canaries = defaultdict[str, set[str]](set)
    for path, report in _reports(job, sandbox):
        for element, _, result in cases_in(report):
            class_name = element.get("classname", "")
            if word in class_name:
                of_canaries[classes.module_of(path)].add(result.outcome)
            else:
                found[classes.module_of(path)].append(
                    (classes.id_of(path, class_name, element.get("name", "")), result)
                )
    return found, of_canaries


def _reports(job: Job, sandbox: Sandbox) -> Iterator[tuple[str, ElementTree.Element]]:
    with tarfile.open(fileobj=io.BytesIO(sandbox.get("reports") or b""), mode="r:") as archive:
        for member in sorted(archive, key=lambda member: member.name):
            if member.isreg() and not member.issparse() and (file := archive.extractfile(member)):
                yield posixpath.normpath(posixpath.join(job.suite.cwd, member.name)), ElementTree.parse(file).getroot()


def _report(job: Job, finished: Finished, classes: Classes, found: dict[str, list[tuple[str, Case]]]) -> Report:
    report = running.conclude(job, finished, (pair for own in found.values() for pair in own))
    cases = dict(report.cases)
    if finished.status and cases and running.is_whole(job):
        # A failed test does not fail the build, so a module did not compile, whatever else has failed.
        cases[WHOLE_RUN] = running.case("failed", finished.output)
    # If a module ran, its build leaves out whatever file has no case.
    return replace(report, cases=cases, collected=tuple(path for module in found for path in classes.tests[module]))
