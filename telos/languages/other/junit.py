"""Any command that writes JUnit XML to `{report}`."""

import os
from collections.abc import Iterator
from xml.etree import ElementTree

from junitparser import Skipped, TestCase

from telos.gate.testing.outcomes import Case, Report
from telos.languages.layout import is_test_file
from telos.languages.protocol import Job
from telos.languages.running import NO_REPORT, add_hidden, case, conclude, faulted, tree_files
from telos.workspace.sandbox.sandbox import Sandbox

_REPORT = "report.xml"
# What reading a report that is cut off or garbled can raise.
UNREADABLE = (ElementTree.ParseError, LookupError, RecursionError, ValueError)


def owns(path: str) -> bool:
    return is_test_file(path)


def run(job: Job, sandbox: Sandbox) -> Report:
    if fault := add_hidden(job, sandbox):
        return Report(fault=fault)
    files = set(tree_files(sandbox, ""))
    report = f"{sandbox.exchange}/{_REPORT}"
    finished = sandbox.run(
        [word.replace("{report}", report) for word in job.suite.command],
        {name: value.replace("{report}", report) for name, value in job.suite.env.items()},
    )
    try:
        elements = list(cases_in(ElementTree.fromstring(sandbox.get(_REPORT) or b"")))
    except UNREADABLE:
        return faulted(finished, NO_REPORT)
    found = []
    for element, file, result in elements:
        # Tools give a file whole, from their own folder, or from the repository's root.
        path = file and os.path.relpath(os.path.join(sandbox.root, job.suite.cwd, file), sandbox.root)
        if path not in files and file in files:
            path = file
        parts = (path, element.get("classname"), element.get("name"))
        found.append(("::".join(filter(None, parts)).replace(sandbox.root + "/", ""), result))
    return conclude(job, finished, found)


def cases_in(element: ElementTree.Element, file: str = "") -> Iterator[tuple[ElementTree.Element, str, Case]]:
    """Each test with its file and its result. The file is one that some tools give only on the suite around it."""
    file = element.get("file", file)
    if element.tag == "testcase":
        yield element, file, _result(element)
    for child in element:
        yield from cases_in(child, file)


def _result(element: ElementTree.Element) -> Case:
    results = TestCase.fromelem(element).result  # type: ignore[no-untyped-call]
    failures = [result for result in results if not isinstance(result, Skipped)]
    if failures:
        return case("failed", "\n".join(text for result in failures for text in (result.message, result.text) if text))
    if results or element.get("status") in ("notrun", "disabled", "skipped"):
        return case("skipped")
    return case("passed")
