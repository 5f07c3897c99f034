"""Suites for Maven's and Gradle's builds. One at the root covers all of its modules."""

import posixpath
import re
import shlex
from pathlib import Path

from telos.languages.manifests import under, within
from telos.languages.projects import confined, folders_with, outermost
from telos.languages.shell_lines import ShellLine
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Files

from .rules import INSTALLER

_BUILD_FILE = re.compile(r"pom\.xml|(build|settings)\.gradle(\.kts)?")
_A_TEST = re.compile(r"(^|/)src/\w*[tT]est/.*\.(java|kt|groovy|scala)$|Tests?\.(java|kt)$")
_RUNNERS = {"mvn": "maven", "mvnw": "maven", "gradle": "gradle", "gradlew": "gradle"}
_IN_POM = re.compile(r"(?s)<dependency>(.*?)</dependency>")
_IN_GRADLE = re.compile(r"""["']([\w.-]+:[\w.-]+:[^"'\s]+)["']""")


def suites(files: Files, root: Path) -> list[Suite]:
    folders = [""]
    if not any(map(_BUILD_FILE.fullmatch, files.paths)):
        folders = outermost(folders_with(files.paths, lambda name: bool(_BUILD_FILE.fullmatch(name))))
    with_tests = (folder for folder in folders if any(map(_A_TEST.search, under(files, folder))))
    return [confined(_suite([_program(under(files, folder)), "test"], {}), folder) for folder in with_tests]


def _program(paths: list[str]) -> str:
    """A Gradle build needs the version that its wrapper names. Nearly any Maven will do."""
    if "pom.xml" in paths:
        return "mvn"
    if "gradlew" in paths:
        return "./gradlew"
    return "gradle"


def _suite(command: list[str], env: dict[str, str]) -> Suite:
    runner = _RUNNERS[posixpath.basename(command[0])]
    return Suite(runner, tuple(command), setup=shlex.join([INSTALLER, *command]), env=env)


def named(line: ShellLine, files: Files, root: Path) -> Suite | None:
    runs_tests = any(re.fullmatch(r"(\S*:)?(test\w*|\w+Test|check|build)|verify|package", word) for word in line.words)
    if posixpath.basename(line.words[0]) not in _RUNNERS or not runs_tests:
        return None
    return _suite(line.words, line.env)


def declared(files: Files, folder: str) -> set[str]:
    found = set()
    for path in under(files, folder):
        if _BUILD_FILE.fullmatch(posixpath.basename(path)):
            text = files.text(within(folder, path))
            found.update(_IN_GRADLE.findall(text))
            parts = (re.findall(r"<(?:groupId|artifactId|version)>(.*?)<", each) for each in _IN_POM.findall(text))
            found.update(":".join(names) for names in parts if "${project.version}" not in names)
    return found
