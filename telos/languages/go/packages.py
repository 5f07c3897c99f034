"""Finds the packages of a Go suite, and the tests that their files define."""

import os
import re
from dataclasses import dataclass, field

from telos.languages import running
from telos.languages.protocol import Job
from telos.workspace.sandbox.sandbox import Sandbox

from .source import is_left_out

NOTES = "packages"
_IGNORED = re.compile(r"(^|/)(testdata/|vendor/|[._])")
_FUNCTION = re.compile(r"(?m)^func\s+((?:Test|Example|Fuzz)\w*)\s*\(")
# Go has no markers. The nearest thing is a skip that opens the test, outright or for a platform or `-short`.
_MARKED = re.compile(
    r"(?m)^func\s+(\w+)\s*\(.*\{\s*(?://.*\n\s*)*"
    r"(?:if [^{\n]*(?:runtime\.GO(?:OS|ARCH)|testing\.Short\(\))[^{\n]*\{\s*)?\w+\.Skip(?:f|Now)?\("
)


@dataclass
class Package:
    """A folder of tests. `files` maps each test function to the file that defines it."""

    folder: str
    name: str = ""
    files: dict[str, str] = field(default_factory=dict)
    marked: set[str] = field(default_factory=set)

    def id_of(self, test: str) -> str:
        names = test.split("/")
        return "::".join([self.files.get(names[0], self.folder), *names])

    def notes(self, sandbox: Sandbox) -> str:
        """Where in the exchange folder the scripts of `probe` keep its files. No package's name starts with a dot."""
        return os.path.normpath(f"{NOTES}{sandbox.root}/{self.folder}/.notes")


def owns(path: str) -> bool:
    return path.endswith("_test.go") and not _IGNORED.search(path)


def packages_of(job: Job, sandbox: Sandbox) -> dict[str, Package]:
    """The packages in which the job wants a test, by import path."""
    paths = list(running.tree_files(sandbox, ""))
    modules = _modules(sandbox, paths)
    home = _module_around(job.suite.cwd.rstrip("/"), modules)
    is_workspace = os.path.normpath(os.path.join(job.suite.cwd, "go.work")) in paths
    tests = list(filter(owns, paths))
    wanted = {os.path.dirname(path) for path in tests if running.is_wanted(job, path)}
    packages: dict[str, Package] = {}
    for path in tests:
        folder = os.path.dirname(path)
        module = _module_around(folder, modules)
        if folder not in wanted or module not in modules or not (module == home or is_workspace):
            continue
        source = re.sub(r"(?ms)^/\*.*?\*/", "", _text(sandbox, path))
        if is_left_out(source):
            continue
        import_path = os.path.normpath(os.path.join(modules[module], os.path.relpath(folder or ".", module or ".")))
        package = packages.setdefault(import_path, Package(folder or "."))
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


def _add_file(package: Package, path: str, source: str) -> None:
    clause = re.search(r"(?m)^package\s+(\w+)", source)
    if clause and (not package.name or package.name.endswith("_test")):
        package.name = clause[1]
    package.files = dict.fromkeys(_FUNCTION.findall(source), path) | package.files
    package.marked.update(_MARKED.findall(source))


def _text(sandbox: Sandbox, path: str) -> str:
    return (sandbox.tree / path).read_bytes().decode("utf-8-sig", errors="replace")
