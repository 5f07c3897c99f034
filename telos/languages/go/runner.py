"""`go test -json`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import msgspec

from telos.gate.testing.outcomes import Case, Report
from telos.languages import running
from telos.languages.following import Step
from telos.languages.protocol import Job
from telos.languages.running import case
from telos.workspace.sandbox.execute import Finished
from telos.workspace.sandbox.sandbox import Sandbox

from .command import command_for, filter_of, wrapped_in
from .marked_runs import run_marked
from .packages import Package, owns, packages_of

__all__ = ["owns", "run", "step_of"]

_CANARY = """\
package {package}

import (
	{alias}os "os"
	"testing"
)

func {name}(t *testing.T) {{
	if {alias}os.Getenv("{name}") != "" {{
		t.Skip()
	}}
	t.Error("unexpected value")
}}
"""


class _GoEvent(msgspec.Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""


@dataclass
class _Result:
    """One run of a test. With no `test`, it is the package's own."""

    test: str
    action: str = "run"
    output: list[str] = field(default_factory=list)


# The results of each package by its import path. The package's own result comes first, and then those of its tests.
_Results = dict[str, list[_Result]]


def run(job: Job, sandbox: Sandbox) -> Report:
    if fault := running.add_hidden(job, sandbox):
        return Report(fault=fault)
    packages = packages_of(job, sandbox)
    if not packages and job.only:
        return Report()
    if job.marked:
        return run_marked(job, sandbox, packages)
    canary = _add_canaries(sandbox, packages)
    selected = None
    if not running.is_whole(job):
        selected = list(packages.values())
    finished, results = _events(sandbox, _command(job, sandbox, canary, selected))
    if finished.stopped or not results:
        return running.faulted(finished, running.NO_REPORT)
    # Vet's complaint keeps a package's tests from running, and a newer Go complains of old code. The complaint stays
    # as the package's failure, so a new one blocks, and the tests are still judged.
    unbuilt = _unbuilt(packages, results)
    if unbuilt:
        without_vet = _command(job, sandbox, canary, [packages[name] for name in unbuilt], "-vet=off")
        again, ran = _events(sandbox, without_vet)
        if again.stopped:
            return running.faulted(again, again.stopped)
        results |= ran
    results = {name: own for name, own in results.items() if name in packages}
    if any(_is_forged(sandbox, canary, packages[name], own) for name, own in results.items()):
        return running.faulted(finished, running.FORGED)
    return _report(job, finished, canary, packages, results, unbuilt)


def _add_canaries(sandbox: Sandbox, packages: dict[str, Package]) -> str:
    """Adds to each package a test that can never pass, and returns its name."""
    # With a steady name, Go compiles and vets again only the packages that the change touches.
    canary = "Test" + running.canary_name(sandbox.seed).title().replace(" ", "")
    for package in packages.values():
        source = _CANARY.format(package=package.name, name=canary, alias=canary.lower())
        # The digit puts it first, so that it has run by the time another test panics.
        running.place(sandbox, f"{package.folder}/0{canary[4:].lower()}_test.go", source.encode())
    return canary


def _unbuilt(packages: dict[str, Package], results: _Results) -> dict[str, _Result]:
    """The result of each package that failed before any of its tests started."""
    unbuilt = {}
    for name, (whole, *tests) in results.items():
        if name in packages and not tests and whole.action == "fail":
            unbuilt[name] = whole
    return unbuilt


def _is_forged(sandbox: Sandbox, canary: str, package: Package, results: list[_Result]) -> bool:
    """In a package that passes, the canary must be skipped among the tests and fail alone. See `probe/canary.sh`."""
    whole, *tests = results
    if whole.action != "pass" or all(result.action != "pass" for result in tests):
        return False
    alone = sandbox.get(f"{package.notes(sandbox)}/canary") or b""
    return _action(tests, canary) != "skip" or f"--- FAIL: {canary} ".encode() not in alone


def _report(
    job: Job,
    finished: Finished,
    canary: str,
    packages: dict[str, Package],
    results: _Results,
    unbuilt: dict[str, _Result],
) -> Report:
    failures = {}
    for name, whole in unbuilt.items():
        failures[packages[name].folder] = case("failed", "".join(whole.output) + finished.output)
    found = list(failures.items())
    for name, own in sorted(results.items()):
        for test, result in _cases(packages[name], own, canary, finished.output):
            if test not in failures:
                found.append((test, result))
    report = running.conclude(job, finished, found)
    # If a package ran and one of its files has no case, a build tag or the suite's `-run` left that file out.
    collected = {path for name in results for path in packages[name].files.values()}
    return msgspec.structs.replace(report, collected=tuple(sorted(collected)))


def _command(job: Job, sandbox: Sandbox, canary: str, packages: list[Package] | None, *more: str) -> list[str]:
    options = ["-json", wrapped_in(job, sandbox, "canary.sh", canary), *more]
    if pattern := filter_of(job):
        options.append(f"-run=^{canary}$|{pattern}")
    elif not running.is_whole(job):
        options.append(f"-run=^({'|'.join([canary, *_wanted_tests(job, packages or [])])})$")
    return command_for(job, packages, options)


def _wanted_tests(job: Job, packages: list[Package]) -> list[str]:
    """A test may count on those before it, so it runs with its whole file, or with `loads_all` its package."""
    tests = (pair for package in packages for pair in package.files.items())
    return sorted({name for name, path in tests if job.loads_all or running.is_wanted(job, path)})


def _events(sandbox: Sandbox, words: list[str]) -> tuple[Finished, _Results]:
    """Each package's results, its own first. What is not an event, such as a compiler's message, joins the output."""
    finished = sandbox.run(["/bin/sh", "-c", 'exec "$@" >"$0"', f"{sandbox.exchange}/events", *words], {})
    results: _Results = {}
    latest: dict[tuple[str, str], _Result] = {}
    other = [finished.output]
    for line in (sandbox.get("events") or b"").splitlines():
        event = _event(line)
        if not event.package:
            other.append(event.output)
            continue
        for test in dict.fromkeys(("", event.test)):
            if (event.package, test) not in latest or (test and event.action == "run"):
                latest[event.package, test] = _Result(test)
                results.setdefault(event.package, []).append(latest[event.package, test])
        _record(latest[event.package, event.test], event)
    return replace(finished, output=case("failed", "".join(other)).output), results


def step_of(line: bytes) -> Step | None:
    event = _event(line)
    if not event.test or "/" in event.test or event.action not in ("run", "pass", "fail", "skip"):
        return None
    if event.action == "run":
        return Step("running", event.test)
    return Step("case", event.test)


def _event(line: bytes) -> _GoEvent:
    try:
        return msgspec.json.decode(line, type=_GoEvent)
    except (msgspec.DecodeError, UnicodeError):
        text = line.decode(errors="replace") + "\n"
    # Before Go 1.24, a package that does not build has this line and no event.
    if broken := re.fullmatch(r"FAIL\s+(\S+) \[\w+ failed\]\n", text):
        return _GoEvent("fail", broken[1])
    return _GoEvent("output", output=text)


def _record(result: _Result, event: _GoEvent) -> None:
    result.output.append(event.output)
    # Go 1.19 credits a test that exits with status 0 with its package's pass.
    if event.action == "pass" and event.test and not any("--- PASS" in text for text in result.output):
        return
    if event.action in ("pass", "fail", "skip") and result.action != "fail":
        result.action = event.action


def _action(results: list[_Result], test: str) -> str:
    return next((result.action for result in results if result.test == test), "")


def _cases(package: Package, results: list[_Result], canary: str, messages: str) -> Iterator[tuple[str, Case]]:
    whole, *tests = results
    started = _action(tests, canary) == "skip"
    tests = [result for result in tests if result.test != canary]
    explained = any(result.action in ("fail", "run") for result in tests)
    # A package that failed with no test to blame may have had its failures rewritten as passes.
    trusted = started and (whole.action == "pass" or explained)
    if not trusted:
        yield package.folder, case("failed", "".join(whole.output) + messages)
    for result in tests:
        test = package.id_of(result.test)
        if result.action == "skip" and result.test in package.marked:
            yield test, case("marked")
        elif result.action == "skip":
            yield test, case("skipped")
        elif result.action == "run":
            # The test never ended, and the reason is in the package's output.
            yield test, case("failed", "".join(result.output + whole.output))
        elif result.action != "pass":
            yield test, case("failed", "".join(result.output))
        elif trusted:
            yield test, case("passed")
