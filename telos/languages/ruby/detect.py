"""Suites for Ruby's projects."""

import posixpath
import re
from fnmatch import fnmatchcase
from pathlib import Path

from telos.languages.manifests import under, within
from telos.languages.projects import confined, folders_with, outermost
from telos.languages.shell_lines import ShellLine
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Files

from .rules import INSTALLER

_GEMFILES = ("Gemfile", "gems.rb")
_BUNDLED = ("bundle", "exec")
_TEST_NAMES = ("*_test.rb", "test_*.rb", "*_spec.rb")
_MINITEST = re.compile(r"""require\W+(minitest|maxitest|rails/test_help|active_support/testing)|Mini[tT]est::""")
_REQUIREMENT = re.compile(r"""(?m)^\s*(?:gem|\w+\.add_\w*dependency)[ (]+["']([\w.-]+)["'](.*)""")


def suites(files: Files, root: Path) -> list[Suite]:
    if at_root := _suites_in(files, ""):
        return at_root
    folders = outermost(folders_with(files.paths, lambda name: name in _GEMFILES or name.endswith(".gemspec")))
    return [confined(suite, folder) for folder in folders for suite in _suites_in(files, folder)]


def _suites_in(files: Files, folder: str) -> list[Suite]:
    paths = [path for path in under(files, folder) if path.startswith(("spec/", "test/")) and path.endswith(".rb")]
    for_minitest = {path.partition("/")[0] for path in paths if _MINITEST.search(files.text(within(folder, path)))}
    has_specs = any(fnmatchcase(path, "spec/*_spec.rb") for path in paths)
    if files.text(within(folder, ".rspec")):
        for_minitest.discard("spec")
    found = []
    if has_specs and "spec" not in for_minitest:
        found.append(_suite("rspec", ["rspec"], files, folder))
    if patterns := _patterns(paths, sorted(for_minitest)):
        command = ["ruby", "-Ilib", *(f"-I{top}" for top in sorted(for_minitest)), *patterns]
        if files.text(within(folder, "config/application.rb")):
            command = ["ruby", "bin/rails", "test"]
        found.append(_suite("minitest", command, files, folder))
    return found


def _patterns(paths: list[str], tops: list[str]) -> list[str]:
    """For each folder of tests, the way of naming them that most of its files follow."""
    patterns = []
    for top in tops:
        names = [posixpath.basename(path) for path in paths if path.startswith(f"{top}/") and "helper" not in path]
        counts = {pattern: sum(fnmatchcase(name, pattern) for name in names) for pattern in _TEST_NAMES}
        if any(counts.values()):
            patterns.append(f"{top}/**/{max(counts, key=counts.__getitem__)}")
    return patterns


def _suite(runner: str, command: list[str], files: Files, folder: str) -> Suite:
    if any(files.text(within(folder, name)) for name in _GEMFILES):
        return Suite(runner, (*_BUNDLED, *command), setup=INSTALLER)
    return Suite(runner, tuple(command))


def named(line: ShellLine, files: Files, root: Path) -> Suite | None:
    words = line.words
    is_bundled = tuple(words[:2]) == _BUNDLED
    started = " ".join(words[2 * is_bundled :])
    setup = INSTALLER * (is_bundled or started.startswith("bin/"))
    if re.match(r"(\S*/)?rspec( |$)", started):
        return Suite("rspec", tuple(words), setup=setup, env=line.env)
    has_minitest = any(suite.runner == "minitest" for suite in _suites_in(files, ""))
    if has_minitest and re.match(r"(\S*/)?(ruby .*\.rb|(rake|rails) test( |$))", started):
        return Suite("minitest", tuple(words), setup=setup, env=line.env)
    return None


def declared(files: Files, folder: str) -> set[str]:
    names = [path for path in under(files, folder) if path in _GEMFILES or re.fullmatch(r"[^/]*\.gemspec", path)]
    found = (pair for name in names for pair in _REQUIREMENT.findall(files.text(within(folder, name))))
    return {" ".join([gem, *re.findall(r"""["']([~<>=!\d][^"']*)""", rest)]) for gem, rest in found}
