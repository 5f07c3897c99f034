"""Makes the `go test` command for a job from the suite's own."""

import os
import re
from collections.abc import Sequence

from telos.languages import running
from telos.languages.protocol import Job
from telos.workspace.sandbox.sandbox import Sandbox

from .packages import NOTES, Package


def _option(job: Job, name: str) -> str:
    found = re.search(rf"\0{name}[=\0]([^\0]*)", "\0".join(job.suite.command))
    if found is None:
        return ""
    return found[1]


def filter_of(job: Job) -> str:
    """The pattern by which the suite's command picks its tests."""
    return _option(job, "-run")


def wrapped_in(job: Job, sandbox: Sandbox, script: str, *arguments: str) -> str:
    """The option that has a script of `probe` start each test program, so that one build serves several runs."""
    words = ["/bin/sh", f"{sandbox.probe('go')}/{script}", f"{sandbox.exchange}/{NOTES}", *arguments]
    quoted = (f'"{word}"' for word in words)
    return f"-exec={' '.join(quoted)} {_option(job, '-exec')}"


def command_for(job: Job, packages: Sequence[Package] | None, options: list[str]) -> list[str]:
    """The `options` take the place of the suite's own, and so do the `packages` if there are any."""
    options = ["-count=1", "-failfast=false", *options]
    valued = {"-run", *(option.partition("=")[0] for option in options)} - {"-json", "-failfast"}
    words = running.without(job.suite.command, ("-json", "-failfast"), valued)
    if job.marked:
        # The probe reads a result without its locks, which the detector would hold against the test.
        words = running.without(words, ("-race",))
        options += _without_debugging_data(job)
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
    folders = [_pattern(job, package.folder) for package in packages]
    return [*words[:start], *options, *folders, *kept]


def _without_debugging_data(job: Job) -> list[str]:
    """It takes a fifth of the compiler's time. Other packages keep theirs, so that they are found in the cache."""
    if "-gcflags" in job.suite.env.get("GOFLAGS", ""):
        return []
    folders = {os.path.dirname(path) for path in job.marked}
    return [f"-gcflags={_pattern(job, folder)}=-dwarf=false" for folder in sorted(folders)]


def _pattern(job: Job, folder: str) -> str:
    """How the suite's command names the package in a folder."""
    return os.path.join(".", os.path.relpath(folder or ".", job.suite.cwd or "."))
