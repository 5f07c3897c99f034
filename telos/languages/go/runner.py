"""`go test -json`."""

import os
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

_IGNORED = re.compile(r"(^|/)(testdata/|vendor/|[._])")
_FUNCTION = re.compile(r"(?m)^func\s+((?:Test|Example|Fuzz)\w*)\s*\(")
# Go has no markers. The nearest thing is a skip that opens the test, outright or for a platform or `-short`.
_MARKED = re.compile(
    r"(?m)^func\s+(\w+)\s*\(.*\{\s*(?://.*\n\s*)*"
    r"(?:if [^{\n]*(?:runtime\.GO(?:OS|ARCH)|testing\.Short\(\))[^{\n]*\{\s*)?\w+\.Skip(?:f|Now)?\("
)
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
class _Package:
    """A folder of tests. `files` maps each test function to the file that defines it."""

    folder: str
    name: str = ""
    files: dict[str, str] = field(default_factory=dict)
    marked: set[str] = field(default_factory=set)


@dataclass
class _Result:
    """One run of a test. With no `test`, it is the package's own."""

    test: str
    action: str = "run"
    output: list[str] = field(default_factory=list)


# The results of each package by its import path. The package's own result comes first, and then those of its tests.
_Results = dict[str, list[_Result]]


def owns(path: str) -> bool:
    return path.endswith("_test.go") and not _IGNORED.search(path)


def run(job: Job, sandbox: Sandbox) -> Report:
    if fault := running.add_hidden(job, sandbox):
        return Report(fault=fault)
    packages = _packages(job, sandbox)
    if not packages and job.only:
        return Report()
    canary = _add_canaries(sandbox, packages)
    selected = None
    if not running.is_whole(job):
        selected = list(packages.values())
    # A failing canary would hide the exit status, and TestMain's checks for leaks. So it skips while the tests run,
    # where it has only to be present, and then fails in a run of its own.
    finished, results = _events(sandbox, _command(job, canary, selected, vet=not job.marked), {canary: "1"})
    if finished.stopped or not results:
        return running.faulted(finished, running.NO_REPORT)
    # Vet's complaint keeps a package's tests from running, and a newer Go complains of old code. The complaint stays
    # as the package's failure, so a new one blocks, and the tests are still judged.
    unbuilt = _unbuilt(packages, results)
    if unbuilt:
        without_vet = _command(job, canary, [packages[name] for name in unbuilt], vet=False)
        again, ran = _events(sandbox, without_vet, {canary: "1"})
        if again.stopped:
            return running.faulted(again, again.stopped)
        results |= ran
    results = {name: own for name, own in results.items() if name in packages}
    # A run with marks only shows which statements run, and passes no test for the verdict.
    if not job.marked and (forgery := _forgery(job, sandbox, canary, packages, results)):
        return forgery
    return _report(job, finished, canary, packages, results, unbuilt)


def _add_canaries(sandbox: Sandbox, packages: dict[str, _Package]) -> str:
    """Adds to each package a test that can never pass, and returns its name."""
    # With a steady name, Go compiles and vets again only the packages that the change touches.
    canary = "Test" + running.canary_name(sandbox.seed).title().replace(" ", "")
    for package in packages.values():
        source = _CANARY.format(package=package.name, name=canary, alias=canary.lower())
        # The digit puts it first, so that it has run by the time another test panics.
        running.place(sandbox, f"{package.folder}/0{canary[4:].lower()}_test.go", source.encode())
    return canary


def _unbuilt(packages: dict[str, _Package], results: _Results) -> dict[str, _Result]:
    """The result of each package that failed before any of its tests started."""
    unbuilt = {}
    for name, (whole, *tests) in results.items():
        if name in packages and not tests and whole.action == "fail":
            unbuilt[name] = whole
    return unbuilt


def _forgery(
    job: Job, sandbox: Sandbox, canary: str, packages: dict[str, _Package], results: _Results
) -> Report | None:
    """Runs the canary alone in each package that passed. Returns a report of the fault if it does not fail there."""
    passing = [name for name, own in results.items() if own[0].action == "pass"]
    if not passing:
        return None
    words = _command(job, canary, [packages[name] for name in passing], alone=True, vet=False)
    finished, canary_results = _events(sandbox, words, {})
    for name in passing:
        claims_a_pass = any(result.test and result.action == "pass" for result in results[name])
        skipped_among_tests = _action(results[name], canary) == "skip"
        failed_alone = _action(canary_results.get(name, []), canary) == "fail"
        if claims_a_pass and not (skipped_among_tests and failed_alone):
            return running.faulted(finished, running.FORGED)
    return None


def _report(
    job: Job,
    finished: Finished,
    canary: str,
    packages: dict[str, _Package],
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


def _packages(job: Job, sandbox: Sandbox) -> dict[str, _Package]:
    """The packages in which the job wants a test, by import path."""
    paths = list(running.tree_files(sandbox, ""))
    modules = _modules(sandbox, paths)
    home = _module_around(job.suite.cwd.rstrip("/"), modules)
    is_workspace = os.path.normpath(os.path.join(job.suite.cwd, "go.work")) in paths
    tests = list(filter(owns, paths))
    wanted = {os.path.dirname(path) for path in tests if running.is_wanted(job, path)}
    packages: dict[str, _Package] = {}
    for path in tests:
        folder = os.path.dirname(path)
        module = _module_around(folder, modules)
        if folder not in wanted or module not in modules or not (module == home or is_workspace):
            continue
        source = re.sub(r"(?ms)^/\*.*?\*/", "", _text(sandbox, path))
        if re.search(r"(?m)^//\s*(go:|\+)build ignore\b", source):
            continue
        import_path = os.path.normpath(os.path.join(modules[module], os.path.relpath(folder or ".", module or ".")))
        package = packages.setdefault(import_path, _Package(folder or "."))
        _add_file(package, path, source)
    return packages


def _modules(sandbox: Sandbox, paths: list[str]) -> dict[str, str]:
    """The import path of each module, by its folder."""
    modules = {}
    for path in paths:
        if os.path.basename(path) != "go.mod":
            continue
        if found := re.search(r'(?m)^module[\s("]+([^\s"]+)', _text(sandbox, path)):
            modules[os.path.dirname(path)] = found[1]
    return modules


def _module_around(folder: str, modules: dict[str, str]) -> str:
    """The nearest folder at or above this one that holds a module, or else the root."""
    while folder and folder not in modules:
        folder = os.path.dirname(folder)
    return folder


def _add_file(package: _Package, path: str, source: str) -> None:
    clause = re.search(r"(?m)^package\s+(\w+)", source)
    if clause and (not package.name or package.name.endswith("_test")):
        package.name = clause[1]
    package.files = dict.fromkeys(_FUNCTION.findall(source), path) | package.files
    package.marked.update(_MARKED.findall(source))


def _text(sandbox: Sandbox, path: str) -> str:
    return (sandbox.tree / path).read_bytes().decode("utf-8-sig", errors="replace")


def _command(
    job: Job, canary: str, packages: list[_Package] | None, *, alone: bool = False, vet: bool = True
) -> list[str]:
    """The suite's command, on the given packages in place of its own."""
    pattern = re.search(r"\0-run[=\0]([^\0]*)", "\0".join(job.suite.command))
    replaced = ["-count", "-run"]
    options = ["-json", "-count=1", "-failfast=false"]
    if not vet:
        replaced.append("-vet")
        options.append("-vet=off")
    if alone:
        options.append(f"-run=^{canary}$")
    elif pattern:
        options.append(f"-run=^{canary}$|{pattern[1]}")
    elif not running.is_whole(job):
        options.append(f"-run=^({'|'.join([canary, *_wanted_tests(job, packages or [])])})$")
    words = running.without(job.suite.command, ("-json", "-failfast"), replaced)
    start = len(words)
    if "test" in words:
        start = words.index("test") + 1
    if packages is None:
        return [*words[:start], *options, *words[start:]]
    kept = [
        word
        for index, word in enumerate(words[start:], start)
        if words[index - 1] in ("-coverpkg", "-coverprofile", "-o") or not re.fullmatch(r"\.|\./.*|[^-].*\.\.\.", word)
    ]
    folders = [os.path.join(".", os.path.relpath(package.folder, job.suite.cwd or ".")) for package in packages]
    return [*words[:start], *options, *folders, *kept]


def _wanted_tests(job: Job, packages: list[_Package]) -> list[str]:
    """A test may count on those before it, so it runs with its whole file, or with `loads_all` its package."""
    tests = (pair for package in packages for pair in package.files.items())
    return sorted({name for name, path in tests if job.loads_all or running.is_wanted(job, path)})


def _events(sandbox: Sandbox, words: list[str], env: dict[str, str]) -> tuple[Finished, _Results]:
    """Each package's results, its own first. What is not an event, such as a compiler's message, joins the output."""
    finished = sandbox.run(["/bin/sh", "-c", 'exec "$@" >"$0"', f"{sandbox.exchange}/events", *words], env)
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


def _cases(package: _Package, results: list[_Result], canary: str, messages: str) -> Iterator[tuple[str, Case]]:
    whole, *tests = results
    started = _action(tests, canary) == "skip"
    tests = [result for result in tests if result.test != canary]
    explained = any(result.action in ("fail", "run") for result in tests)
    # A package that failed with no test to blame may have had its failures rewritten as passes.
    trusted = started and (whole.action == "pass" or explained)
    if not trusted:
        yield package.folder, case("failed", "".join(whole.output) + messages)
    for result in tests:
        names = result.test.split("/")
        test = "::".join([package.files.get(names[0], package.folder), *names])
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
