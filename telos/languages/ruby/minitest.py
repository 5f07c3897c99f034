"""minitest, started by `ruby` with patterns of files, or by any other command, such as Rake's or Rails's."""

import posixpath
import re

from msgspec.structs import replace
from pathspec import GitIgnoreSpec

from telos.gate.testing.outcomes import Report
from telos.languages import running
from telos.languages.layout import is_sample, is_test_file
from telos.languages.manifests import within
from telos.languages.protocol import Job
from telos.merkle_dag.plan import file_of
from telos.workspace.sandbox.sandbox import Sandbox

from .running import run_with_probe, wanted_files, widened

# Rails runs these only when it is asked to.
_LEFT_OUT = re.compile(r"(^|/)test/(system|dummy)/")


def owns(path: str) -> bool:
    return path.endswith(".rb") and is_test_file(path)


def run(job: Job, sandbox: Sandbox) -> Report:
    job = widened(job)
    if fault := running.add_hidden(job, sandbox):
        return Report(fault=fault)
    paths = list(running.tree_files(sandbox, job.suite.cwd))
    words = running.without(job.suite.command, ("--fail-fast",))
    patterns = [word for word in words[1:] if word.endswith(".rb") and not word.startswith("-")]
    collected = [path for path in paths if owns(path) and _LEFT_OUT.search(path)]
    if patterns and "ruby" in map(posixpath.basename, words):
        files = _files(job, paths, patterns)
        collected += files
        sandbox.put("files", "\0".join(wanted_files(job, files) or wanted_files(Job(job.suite), files)).encode())
        start = words.index(patterns[0])
        loader = [f"{sandbox.probe('ruby')}/load_tests.rb", f"{sandbox.exchange}/files"]
        words = [*words[:start], *loader, *(word for word in words[start:] if word not in patterns)]
    options = f"{job.suite.env.get('RUBYOPT', '')} -r{sandbox.probe('ruby')}/for_minitest.rb"
    return replace(run_with_probe(job, sandbox, words, {"RUBYOPT": options}), collected=tuple(collected))


def _files(job: Job, paths: list[str], patterns: list[str]) -> list[str]:
    """What the patterns match, and any other test file that the job names."""
    spec = GitIgnoreSpec.from_lines(f"/{within(job.suite.cwd, pattern)}" for pattern in patterns)
    named = set(filter(owns, map(file_of, job.only)))
    matched = (path for path in paths if spec.match_file(path) and not is_sample(path) and not _LEFT_OUT.search(path))
    return sorted(named.intersection(paths).union(matched))
