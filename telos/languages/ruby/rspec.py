"""RSpec."""

from pathlib import Path

from msgspec.structs import replace

from telos.gate.testing.outcomes import Report
from telos.languages import running
from telos.languages.protocol import Job
from telos.workspace.sandbox.sandbox import Sandbox

from .running import run_with_probe, wanted_files, widened

_TAKE_A_PATH = ("-I", "-r", "--require", "-O", "--options", "--default-path", "-o", "--out", "-e", "-t", "--tag")


def owns(path: str) -> bool:
    return path.endswith("_spec.rb")


def run(job: Job, sandbox: Sandbox) -> Report:
    job = widened(job)
    if fault := running.add_hidden(job, sandbox):
        return Report(fault=fault)
    specs = list(filter(owns, running.tree_files(sandbox, job.suite.cwd)))
    words = running.without(job.suite.command, ("--fail-fast",))
    if not running.is_whole(job):
        files = wanted_files(job, specs)
        if not files:
            return Report()
        words = [*_without_paths(words, sandbox.tree / job.suite.cwd), *files]
    probe = ["--require", f"{sandbox.probe('ruby')}/for_rspec.rb", "--no-fail-fast"]
    report = run_with_probe(job, sandbox, [*words, *probe], {})
    # A file in the folder that RSpec searches has no case only if the project's filters leave it out.
    folder = Path(job.suite.cwd, "spec")
    return replace(report, collected=tuple(path for path in specs if Path(path).is_relative_to(folder)))


def _without_paths(words: list[str], folder: Path) -> list[str]:
    start = next((index for index, word in enumerate(words) if word.endswith("rspec")), len(words)) + 1
    options = enumerate(words[start:], start)
    kept = [word for index, word in options if words[index - 1] in _TAKE_A_PATH or not (folder / word).exists()]
    return [*words[:start], *kept]
