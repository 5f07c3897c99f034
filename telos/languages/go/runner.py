"""`go test -json`."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import msgspec

from telos.gate.testing.outcomes import Case, Report
from telos.languages import running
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


def owns(path: str) -> bool:
    return path.endswith("_test.go") and not _IGNORED.search(path)


def run(job: Job, sandbox: Sandbox) -> Report:
    if fault := running.add_hidden(job, sandbox):
        return Report(fault=fault)
    packages = _packages(job, sandbox)
    if not packages and job.only:
        return Report()
    canary = "Test" + running.canary_name().title().replace(" ", "")
    for package in packages.values():
        source = _CANARY.format(package=package.name, name=canary, alias=canary.lower())
        # The digit puts it first, so that it has run by the time another test panics.
        running.place(sandbox, f"{package.folder}/0{canary[4:].lower()}_test.go", source.encode())
    words = _command(job, canary, None if running.is_whole(job) else list(packages.values()))
    # A failing canary would hide the exit status, and TestMain's checks for leaks. So it skips while the tests run,
    # where it has only to be present, and then fails in a run of its own.
    finished, results = _events(sandbox, words, {canary: "1"})
    if finished.stopped or not results:
        return running.faulted(finished, running.NO_REPORT)
    # Vet's complaint keeps a package's tests from running, and a newer Go complains of old code. The complaint stays
    # as the package's failure, so a new one blocks, and the tests are still judged.
    unbuilt = {name: own[0] for name, own in results.items() if name in packages and len(own) == 1}
    if unbuilt := {name: whole for name, whole in unbuilt.items() if whole.action == "fail"}:
        unvetted = _command(job, canary, [packages[name] for name in unbuilt], vet=False)
        again, ran = _events(sandbox, unvetted, {canary: "1"})
        if again.stopped:
            return running.faulted(again, again.stopped)
        results |= ran
    passing = [name for name, own in results.items() if name in packages and own[0].action == "pass"]
    if passing:
        words = _command(job, canary, [packages[name] for name in passing], alone=True, vet=False)
        alone, failing = _events(sandbox, words, {})
        for name in passing:
            claims = any(result.test and result.action == "pass" for result in results[name])
            if claims and (_action(results[name], canary), _action(failing.get(name, []), canary)) != ("skip", "fail"):
                return running.faulted(alone, running.FORGED)
    found = [
        pair
        for name, own in sorted(results.items())
        if name in packages
        for pair in _cases(packages[name], own, canary, finished.output)
    ]
    failures = {
        packages[name].folder: case("failed", "".join(whole.output) + finished.output)
        for name, whole in unbuilt.items()
    }
    report = running.conclude(job, finished, [*failures.items(), *(pair for pair in found if pair[0] not in failures)])
    # A file of such a package that has no case is left out by a build tag, or by the suite's `-run`.
    collected = {path for name in results.keys() & packages.keys() for path in packages[name].files.values()}
    return msgspec.structs.replace(report, collected=tuple(sorted(collected)))


def _packages(job: Job, sandbox: Sandbox) -> dict[str, _Package]:
    """The packages in which the job wants a test, by import path."""
    paths = list(running.tree_files(sandbox, ""))
    modules = {
        os.path.dirname(path): found[1]
        for path in paths
        if os.path.basename(path) == "go.mod"
        and (found := re.search(r'(?m)^module[\s("]+([^\s"]+)', _text(sandbox, path)))
    }

    def module_of(folder: str) -> str:
        return folder if folder in modules or not folder else module_of(os.path.dirname(folder))

    home = module_of(job.suite.cwd.rstrip("/"))
    is_workspace = os.path.normpath(os.path.join(job.suite.cwd, "go.work")) in paths
    tests = [path for path in paths if owns(path)]
    wanted = {os.path.dirname(path) for path in tests if running.is_wanted(job, path)}
    packages: dict[str, _Package] = {}
    for path in tests:
        folder = os.path.dirname(path)
        module = module_of(folder)
        if folder not in wanted or module not in modules or not (module == home or is_workspace):
            continue
        source = re.sub(r"(?ms)^/\*.*?\*/", "", _text(sandbox, path))
        clause = re.search(r"(?m)^package\s+(\w+)", source)
        if re.search(r"(?m)^//\s*(go:|\+)build ignore\b", source):
            continue
        import_path = os.path.normpath(os.path.join(modules[module], os.path.relpath(folder or ".", module or ".")))
        package = packages.setdefault(import_path, _Package(folder or "."))
        if clause and (not package.name or package.name.endswith("_test")):
            package.name = clause[1]
        package.files = dict.fromkeys(_FUNCTION.findall(source), path) | package.files
        package.marked.update(_MARKED.findall(source))
    return packages


def _text(sandbox: Sandbox, path: str) -> str:
    return (sandbox.tree / path).read_bytes().decode("utf-8-sig", errors="replace")


def _command(
    job: Job, canary: str, packages: list[_Package] | None, *, alone: bool = False, vet: bool = True
) -> list[str]:
    """The suite's command, on the given packages in place of its own."""
    pattern = re.search(r"\0-run[=\0]([^\0]*)", "\0".join(job.suite.command))
    words = running.without(job.suite.command, ("-json", "-failfast"), ("-count", "-run", *(() if vet else ("-vet",))))
    start = words.index("test") + 1 if "test" in words else len(words)
    options = ["-json", "-count=1", "-failfast=false", *(() if vet else ("-vet=off",))]
    if alone or pattern:
        options.append(f"-run=^{canary}$" + (f"|{pattern[1]}" if pattern and not alone else ""))
    if packages is None:
        return [*words[:start], *options, *words[start:]]
    kept = [
        word
        for index, word in enumerate(words[start:], start)
        if words[index - 1] in ("-coverpkg", "-coverprofile", "-o") or not re.fullmatch(r"\.|\./.*|[^-].*\.\.\.", word)
    ]
    folders = [os.path.join(".", os.path.relpath(package.folder, job.suite.cwd or ".")) for package in packages]
    return [*words[:start], *options, *folders, *kept]


def _events(sandbox: Sandbox, words: list[str], env: dict[str, str]) -> tuple[Finished, dict[str, list[_Result]]]:
    """Each package's results, its own first. What is not an event, such as a compiler's message, joins the output."""
    finished = sandbox.run(["/bin/sh", "-c", 'exec "$@" >"$0"', f"{sandbox.exchange}/events", *words], env)
    results: dict[str, list[_Result]] = {}
    latest: dict[tuple[str, str], _Result] = {}
    other = [finished.output]
    for line in (sandbox.get("events") or b"").splitlines():
        try:
            event = msgspec.json.decode(line, type=_GoEvent)
        except (msgspec.DecodeError, UnicodeError):
            text = line.decode(errors="replace") + "\n"
            # Before Go 1.24, a package that does not build has this line and no event.
            broken = re.fullmatch(r"FAIL\s+(\S+) \[\w+ failed\]\n", text)
            event = _GoEvent("fail", broken[1]) if broken else _GoEvent("output", output=text)
        if not event.package:
            other.append(event.output)
            continue
        for test in dict.fromkeys(("", event.test)):
            if (event.package, test) not in latest or (test and event.action == "run"):
                latest[event.package, test] = _Result(test)
                results.setdefault(event.package, []).append(latest[event.package, test])
        result = latest[event.package, event.test]
        result.output.append(event.output)
        # Go 1.19 credits a test that exits with status 0 with its package's pass.
        if event.action == "pass" and event.test and not any("--- PASS" in text for text in result.output):
            continue
        if event.action in ("pass", "fail", "skip") and result.action != "fail":
            result.action = event.action
    return replace(finished, output=case("failed", "".join(other)).output), results


def _action(results: list[_Result], test: str) -> str:
    return next((result.action for result in results if result.test == test), "")


def _cases(package: _Package, results: list[_Result], canary: str, messages: str) -> Iterator[tuple[str, Case]]:
    whole, *tests = results
    started = _action(tests, canary) == "skip"
    tests = [result for result in tests if result.test != canary]
    explained = any(result.action in ("fail", "run") for result in tests)
    if not started or not (whole.action == "pass" or explained):
        yield package.folder, case("failed", "".join(whole.output) + messages)
    # A package that failed with no test to blame may have had its failures rewritten as passes.
    trusted = started and (whole.action == "pass" or explained)
    for result in tests:
        names = result.test.split("/")
        test = "::".join([package.files.get(names[0], package.folder), *names])
        if result.action == "skip":
            yield test, case("marked" if result.test in package.marked else "skipped")
        elif result.action != "pass":
            yield test, case("failed", "".join(result.output + (whole.output if result.action == "run" else [])))
        elif trusted:
            yield test, case("passed")
