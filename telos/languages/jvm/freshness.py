"""Says which of a Maven build's modules may keep the classes that the base compiled. Maven looks only at file times."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from telos.languages.layout import is_prose
from telos.workspace.git.objects import Files
from telos.workspace.sandbox.kept_builds import Inputs, SourceGroup
from telos.workspace.storage.cache import entry_name

POM = "pom.xml"
_ARTIFACT = re.compile(r"<artifactId>\s*(.*?)\s*</artifactId>")
_PARENT = re.compile(r"(?s)<parent>.*?</parent>")
_ONLY_VERSIONS = re.compile(r"(?s)<dependencyManagement>.*?</dependencyManagement>")
# These rewrite classes, or may write among them what the compiler's own records do not cover.
_NEEDS_A_CLEAN_START = re.compile(
    r"(?i)aspectj|enhance|instrument|byte-buddy-maven|weav|retrolambda|antrun|exec-maven|annotationProcessor"
)
_REACHES_OUT = re.compile(r"\.\./|\$\{(project\.parent|maven\.multiModuleProjectDirectory|session)|<artifactId>\s*\$")


def inputs_of(files: Files) -> Inputs:
    """A module's classes depend on its own files, on those of the modules that it needs, and on all that are shared."""
    listing = files.objects.listing(files.tree)
    poms = {posixpath.dirname(path): files.text(path) for path in listing if posixpath.basename(path) == POM}
    if any(map(_NEEDS_A_CLEAN_START.search, poms.values())):
        return Inputs("", [])
    modules = {folder: text for folder, text in poms.items() if "<packaging>pom</packaging>" not in text}
    paths: dict[str | None, list[str]] = defaultdict(list)
    for path in listing:
        paths[_module_around(path, modules)].append(path)
    contents = {module: entry_name({path: listing[path] for path in own}) for module, own in paths.items()}
    shared = entry_name({path: listing[path] for path in paths[None] if not is_prose(path)})
    needs = _needs(poms, modules)
    parts = []
    for module in modules:
        content = entry_name(module, shared, [contents[each] for each in _with_all_needed(module, needs)])
        parts.append(SourceGroup(content, paths[module]))
    return Inputs("", parts)


def _module_around(path: str, modules: Iterable[str]) -> str | None:
    folder = path
    while folder:
        folder = posixpath.dirname(folder)
        if folder in modules:
            return folder
    return None


def _needs(poms: Mapping[str, str], modules: Mapping[str, str]) -> dict[str, set[str]]:
    """Each module is taken to inherit from every `pom.xml` that is no module's."""
    inherited = "".join(_ONLY_VERSIONS.sub("", text) for folder, text in poms.items() if folder not in modules)
    return {module: _needed(_PARENT.sub("", text + inherited), modules) for module, text in modules.items()}


def _needed(settings: str, modules: Mapping[str, str]) -> set[str]:
    """Settings that name a path outside their module, or work a name out, may need any other."""
    if _REACHES_OUT.search(settings):
        return set(modules)
    named = set(_ARTIFACT.findall(settings))
    return {module for module, text in modules.items() if named & set(_ARTIFACT.findall(_PARENT.sub("", text))[:1])}


def _with_all_needed(module: str, needs: Mapping[str, set[str]]) -> list[str]:
    found = [module]
    # The list grows while it is read.
    for each in found:
        found += sorted(needs[each].difference(found))
    return found
