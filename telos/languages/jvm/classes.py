"""Finds the file of each class in a tree, and writes the canary that goes beside a module's tests."""

import posixpath
import re
from collections import defaultdict
from typing import NamedTuple

from telos.languages.layout import is_test_file, is_test_side
from telos.languages.manifests import Texts

_PACKAGE = re.compile(r"(?m)^\s*package\s+([\w.]+)")
_CLASS = re.compile(r"(?m)^(?:[a-z]+ )*(?:class|object|record) (\w+)")
_PARAMETERS = re.compile(r"^([^({\[]*)[({][\w\s,.$\[\]]*[)}]")
_BUILD_FILE = re.compile(r"pom\.xml|build\.gradle(\.kts)?")
# Each framework by what its tests import, with its annotation and the class of its assertions.
_FRAMEWORKS = {
    r"org\.junit\.jupiter\.api": ("org.junit.jupiter.api.Test", "org.junit.jupiter.api.Assertions"),
    r"org\.junit\.(Test|\*)": ("org.junit.Test", "org.junit.Assert"),
    r"org\.testng\.annotations": ("org.testng.annotations.Test", "org.testng.Assert"),
    r"kotlin\.test\.(Test|\*)": ("kotlin.test.Test", "kotlin.test"),
}
_CANARIES = {
    ".java": "public class {name} {{\n  @{test} public void holds() {{ {checks}.assertTrue(false); }}\n"
    '  @{test} public void matches() {{ {checks}.assertEquals("a", "b"); }}\n}}\n',
    ".kt": "class {name} {{\n  @{test} fun holds() {{ {checks}.assertTrue(false) }}\n"
    '  @{test} fun matches() {{ {checks}.assertEquals("a", "b") }}\n}}\n',
}


class Canary(NamedTuple):
    name: str
    path: str
    source: str
    # The test that it is modelled on.
    sibling: str


class Classes:
    """`tests` are the source files on the tests' side, by the folder of their module."""

    def __init__(self, files: Texts) -> None:
        self._files = files
        self._modules = {posixpath.dirname(p) for p in files.paths if _BUILD_FILE.fullmatch(posixpath.basename(p))}
        self._paths: dict[str, list[str]] = defaultdict(list)
        self.tests: dict[str, list[str]] = defaultdict(list)
        for path in files.paths:
            if path.endswith(tuple(_CANARIES)):
                for name in self.names_in(path):
                    self._paths[name].append(path)
                if is_test_side(path):
                    self.tests[self.module_of(path)].append(path)

    def module_of(self, path: str) -> str:
        """A Gradle module need not have a build file, and is then known by its `src` or its `build`."""
        if usual := re.match(r"(.*?)(^|/)(src/\w*[tT]est\w*|build/test-results|target/\w+-reports)/", path):
            return usual[1]
        folder = posixpath.dirname(path)
        while folder and folder not in self._modules:
            folder = posixpath.dirname(folder)
        return folder

    def names_in(self, path: str) -> list[str]:
        """The full names of the classes at the top of a file."""
        names = dict.fromkeys([_stem(path), *_CLASS.findall(self._files.text(path))])
        return [self._qualified(path, name) for name in names]

    def _qualified(self, path: str, name: str) -> str:
        return ".".join([*_PACKAGE.findall(self._files.text(path))[:1], name])

    def id_of(self, report: str, class_name: str, test: str) -> str:
        """A class is part of the id unless its file has its name. What fails outside any test has the class's id."""
        outer, *inner = class_name.split("$")
        if outer not in self._paths:
            return "::".join(filter(None, [self.module_of(report) or ".", class_name, test]))
        path = max(self._paths[outer], key=lambda path: self.module_of(path) == self.module_of(report))
        names = [name for name in [outer.rpartition(".")[2]] if name != _stem(path)]
        if test in (class_name, "initializationError", "classMethod"):
            test = ""
        return "::".join(filter(None, [path, *names, *inner, _PARAMETERS.sub(r"\1", test)]))

    def canary(self, module: str, word: str) -> Canary | None:
        """It is named and written like a test of the module, so that whatever runs that one runs it too."""
        siblings = sorted(filter(is_test_file, self.tests[module]), key=lambda path: "src/test/" not in path)
        for sibling in siblings:
            for sign, (test, checks) in _FRAMEWORKS.items():
                if re.search(rf"(?m)^import {sign}", self._files.text(sibling)):
                    return self._canary_beside(sibling, word, test, checks)
        return None

    def _canary_beside(self, sibling: str, word: str, test: str, checks: str) -> Canary:
        name = re.sub(r"(?=Tests?$)", word, _stem(sibling))
        suffix = posixpath.splitext(sibling)[1]
        header = "".join(f"package {package};\n" for package in _PACKAGE.findall(self._files.text(sibling))[:1])
        source = header + _CANARIES[suffix].format(name=name, test=test, checks=checks)
        path = posixpath.join(posixpath.dirname(sibling), name + suffix)
        return Canary(self._qualified(sibling, name), path, source, sibling)


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]
