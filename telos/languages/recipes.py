"""Works out what decides the result of a suite's `setup` on a tree, so that trees which agree on it can share one."""

import posixpath
import re

from telos.merkle_dag.hashing import content_hash
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Files
from telos.workspace.sandbox.needs import Installer, Recipe

from .language import Language
from .layout import is_manifest
from .manifests import within
from .registry import LANGUAGES, module_of


def recipe_of(suite: Suite, files: Files) -> Recipe:
    words = set(re.findall(r"[\w./-]+", suite.setup))
    called = [name for name, language in LANGUAGES.items() if language.installer in words]
    installers = {LANGUAGES[name].installer: _installer(name, suite, files) for name in called}
    # A line that does nothing but call a language's installer depends on no other language's manifests.
    only_call = _only_call(suite.setup)
    languages = [each for each in LANGUAGES.values() if each.installer == only_call] or list(LANGUAGES.values())
    listing = files.objects.listing(files.tree)
    named = listing.keys() & {within(suite.cwd, word) for word in words}
    inputs = {}
    reads_tags = False
    for path in filter(is_manifest, listing):
        if language := next((each for each in languages if re.search(f"(^|/)({each.manifest_path})$", path)), None):
            text = files.text(path)
            inputs[path] = content_hash(_what_installs(language, posixpath.basename(path), text).encode())
            reads_tags |= not path.endswith(".lock") and re.search(language.reads_tags, text) is not None
    inputs |= {path: listing[path].object for path in named - inputs.keys()}
    only_fetches = only_call in installers and installers[only_call].only_fetches
    return Recipe(installers, inputs, reads_tags, only_fetches)


def _installer(language: str, suite: Suite, files: Files) -> Installer:
    """A language's `install.py` may have an `installer_for_tests` too, without what only other commands need."""
    module = module_of(language, "install")
    make = module.installer
    if suite.runner in LANGUAGES[language].runners and suite.setup == LANGUAGES[language].installer:
        make = getattr(module, "installer_for_tests", make)
    installer: Installer = make(files, suite.cwd)
    return installer


def _only_call(setup: str) -> str:
    """The program that a line of one command starts. Any other line is returned whole."""
    if re.search(r"[;&|\n`$]", setup):
        return setup
    return setup.partition(" ")[0]


def _what_installs(language: Language, name: str, text: str) -> str:
    """If a manifest cannot be parsed, all of it counts."""
    try:
        return language.what_installs(name, text)
    except (ValueError, AttributeError, TypeError, RecursionError):
        return text
