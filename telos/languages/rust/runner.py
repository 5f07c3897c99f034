"""`cargo test`."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import msgspec

from telos.gate.testing.outcomes import WHOLE_RUN, Case, Report
from telos.languages import running
from telos.languages.following import Step
from telos.languages.manifests import within
from telos.languages.protocol import Job
from telos.languages.running import TreeTexts, case
from telos.merkle_dag.plan import file_of
from telos.workspace.sandbox.execute import Finished
from telos.workspace.sandbox.sandbox import Sandbox
from telos.workspace.storage.cache import entry_name

from . import libtest, packages
from .dialect import ONCE
from .packages import Crate
from .rules import TARGET

_CANARY = """
#[cfg(test)]
mod {module} {{
    #[test] fn a() {{ assert!(1 == 2); }}
    #[test] fn b() {{ assert_eq!(1, 2); }}
    #[test] fn c() {{ assert_ne!(1, 1); }}
}}
"""
# It is given the exchange folder, the number of marks, and the options of `cargo test`.
_TRACE = """\
marks=$1
shift
cargo test --tests "$@" >"$0/events" 2>&1
[ "$(sort -u "$0/marks" 2>/dev/null | wc -l)" -ge "$marks" ] || cargo test --doc "$@" >>"$0/events" 2>&1
"""
_DOCTEST = re.compile(r"(?P<path>.*?) - (?P<item>.*?) ?\(line (?P<line>\d+)\)(?P<mode>.*)")
_TARGETS = re.compile(r"--(lib|bins?|tests?|examples?|bench(es)?|all-targets|doc)(=.*)?")
_VALUED = (
    "-p --package --exclude -F --features --bin --test --example --bench -j --jobs --profile --target --target-dir "
    "--manifest-path --config -Z --skip --test-threads"
)
_PLAIN_OUTPUT = {"CARGO_TERM_COLOR": "never", "CARGO_TERM_QUIET": "false", "CARGO_TERM_VERBOSE": "false"}


class _Target(msgspec.Struct):
    name: str
    src_path: str


class _Message(msgspec.Struct):
    reason: str
    target: _Target | None = None
    executable: str | None = None
    success: bool = False


def owns(path: str) -> bool:
    return path.endswith(".rs")


def run(job: Job, sandbox: Sandbox) -> Report:
    if fault := running.add_hidden(job, sandbox):
        return Report(fault=fault)
    files = TreeTexts(sandbox, (".rs", packages.MANIFEST))
    members = packages.members(files, job.suite.cwd)
    crates = [crate for member in members for crate in packages.crates(files, member)]
    prefix = f"case_{sandbox.seed}"
    canaries = _add_canaries(sandbox, files, crates, prefix)
    env = _PLAIN_OUTPUT | {"CARGO_NET_OFFLINE": "true", "CARGO_TARGET_DIR": _linked_target(job, sandbox)}
    finished = _run_cargo(job, sandbox, _command(job, crates, prefix), env)
    messages, text = _separated(sandbox.get("events") or b"")
    finished = replace(finished, output=case("failed", finished.output + text).output)
    if finished.stopped or not any(message.success for message in messages):
        return running.unloaded(job, finished, "it does not build")
    report = _report(job, finished, list(libtest.sections(text)), _roots(messages, sandbox), canaries, files, prefix)
    folders = packages.all_folders(files)
    # A feature or a platform leaves out whatever file of a member has no case.
    collected = [path for path in files.paths if (packages.package_around(path, folders) or ".") in members]
    return msgspec.structs.replace(report, collected=tuple(collected))


def _run_cargo(job: Job, sandbox: Sandbox, command: list[str], env: dict[str, str]) -> Finished:
    """Each doctest is compiled apart, so a trace runs them only if the other tests leave a statement unrun."""
    if not job.marked or job.only or any(map(_TARGETS.fullmatch, command)) or command[:2] != ["cargo", "test"]:
        return sandbox.run(["/bin/sh", "-c", 'exec "$@" >"$0" 2>&1', f"{sandbox.exchange}/events", *command], env)
    count = sum(text.count(ONCE) for text in job.marked.values())
    return sandbox.run(["/bin/sh", "-c", _TRACE, sandbox.exchange, str(count), *command[2:]], env)


def _report(
    job: Job,
    finished: Finished,
    sections: list[libtest.Section],
    roots: dict[str, str],
    canaries: dict[str, str],
    files: TreeTexts,
    prefix: str,
) -> Report:
    found: list[tuple[str, Case]] = []
    for section in sections:
        root = roots.get(posixpath.basename(section.program) or section.library, WHOLE_RUN)
        if _is_forged(section, canaries.get(root, "")):
            return running.faulted(finished, running.FORGED)
        if section.program and root not in canaries and not section.results() and not section.is_complete:
            found.append((f"{root}::main", _by_status(section)))
        else:
            found += _cases(job, section, root, files, prefix)
    if any(section.has_failed for section in sections):
        # The canaries fail the run, so each crate answers for its own status.
        finished = replace(finished, status=0)
    return running.conclude(job, finished, found)


def _add_canaries(sandbox: Sandbox, files: TreeTexts, crates: list[Crate], prefix: str) -> dict[str, str]:
    """Returns the module that each crate gains. A file keeps its time, since a kept build has the same canary."""
    modules = {}
    for root in {crate.root for crate in crates if crate.has_harness}.intersection(files.paths):
        modules[root] = f"{prefix}_{entry_name(root)[:8]}"
        path = sandbox.tree / root
        status = path.stat()
        running.place(sandbox, root, path.read_bytes() + _CANARY.format(module=modules[root]).encode())
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    return modules


def _linked_target(job: Job, sandbox: Sandbox) -> str:
    """The build lies outside the tree, which could supply one. A test that looks for it in `target` still finds it."""
    target = f"{sandbox.home}/{TARGET}"
    link = sandbox.tree.resolve() / job.suite.cwd / "target"
    if link.parent.resolve() == link.parent:
        with suppress(OSError):
            link.symlink_to(target)
    return target


def _command(job: Job, crates: list[Crate], prefix: str) -> list[str]:
    dropped = ("-q", "--quiet", "-v", "-vv", "--verbose", "--no-fail-fast", "--nocapture", "--no-capture")
    valued = ("--message-format", "--color", "--format", "--target-dir")
    words = running.without(job.suite.command, (*dropped, "--show-output"), valued)
    divide = [*words, "--"].index("--")
    own, of_harness = words[:divide], words[divide + 1 :]
    own += ["--no-fail-fast", "--message-format=json-render-diagnostics"]
    after_verb = words[[*words, "test"].index("test") + 1 :]
    if any(not word.startswith("-") for word in running.without(after_verb, (), _VALUED.split())):
        return [*own, "--", *of_harness, prefix]
    if running.is_whole(job):
        return [*own, "--", *of_harness]
    if not any(map(_TARGETS.fullmatch, own)):
        own += _integration_tests(job, crates)
    return [*own, "--", *of_harness, *_filters(job, prefix)]


def _integration_tests(job: Job, crates: list[Crate]) -> list[str]:
    """The options that build only the wanted files, if each is a crate of its own."""
    names = {crate.root: crate.name for crate in crates if crate.kind == "test"}
    wanted = set(map(file_of, job.only))
    if not wanted <= names.keys():
        return []
    return [f"--test={names[path]}" for path in sorted(wanted)]


def _filters(job: Job, prefix: str) -> list[str]:
    names = [re.fullmatch(r".*::(?!doctest)(\w+)(\[\d+\])?", selector) for selector in job.only]
    if not all(names):
        return []
    return [prefix, *(name[1] for name in names if name)]


def _separated(output: bytes) -> tuple[list[_Message], str]:
    """Cargo's messages about the build, and the rest. What comes after the build may be a test's."""
    messages: list[_Message] = []
    rest = []
    lines = iter(output.splitlines(keepends=True))
    for line in lines:
        try:
            messages.append(msgspec.json.decode(line, type=_Message))
        except (msgspec.DecodeError, UnicodeError):
            rest.append(line)
            continue
        if messages[-1].reason == "build-finished":
            break
    return messages, b"".join([*rest, *lines]).decode(errors="replace")


def _roots(messages: list[_Message], sandbox: Sandbox) -> dict[str, str]:
    """The first file of each crate, by the name of its program or its library."""
    roots = {}
    for message in messages:
        if message.target and message.target.src_path.startswith(f"{sandbox.root}/"):
            name = posixpath.basename(message.executable or message.target.name.replace("-", "_"))
            roots[name] = os.path.relpath(message.target.src_path, sandbox.root)
    return roots


def _is_forged(section: libtest.Section, canary: str) -> bool:
    if not canary or not section.program:
        return False
    outcomes = {name: result.outcome for name, result in section.results().items()}
    has_caught_all = all(outcomes.get(f"{canary}::{name}") == "failed" for name in "abc")
    return "passed" in outcomes.values() and not (has_caught_all and section.has_failed)


def _by_status(section: libtest.Section) -> Case:
    """A program with a harness of its own is one test."""
    if section.has_failed:
        return case("failed", section.text)
    return case("passed")


def _cases(job: Job, section: libtest.Section, root: str, files: TreeTexts, prefix: str) -> Iterator[tuple[str, Case]]:
    results = section.results()
    is_explained = any(result.outcome == "failed" for result in results.values())
    if not section.is_complete or (section.has_failed and not is_explained):
        yield root, case("failed", section.text)
    for name in sorted(results, key=_order):
        if doctest := _DOCTEST.fullmatch(name):
            path = within(job.suite.cwd, doctest["path"])
            yield "::".join(filter(None, [path, doctest["item"], f"doctest{doctest['mode']}"])), results[name]
        elif prefix not in name:
            yield packages.located(files, root, name), results[name]


def _order(name: str) -> tuple[int, str]:
    """The doctests of one item are numbered by their lines."""
    doctest = _DOCTEST.fullmatch(name)
    if doctest is None:
        return 0, name
    return int(doctest["line"]), name


def step_of(line: bytes) -> Step | None:
    name = libtest.finished_test(line.decode(errors="replace"))
    if not name or re.search(r"case_\w{12}_", name):
        return None
    return Step("case", name)
