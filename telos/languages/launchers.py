"""Follows a suite's command to the files that decide which tests it starts: package scripts, Makefiles and the like."""

import posixpath
import re
from dataclasses import dataclass, field

from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Files

from .layout import is_manifest, is_source, is_test_file
from .manifests import read, table, within

# The files from which each task runner takes its recipes.
_RECIPES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "MAKE": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile",),
    "nox": ("noxfile.py",),
    "tox": ("tox.ini",),
    "gulp": ("gulpfile.js",),
    "grunt": ("Gruntfile.js",),
}
# Any other file that a recipe names may be the program under test.
_LAUNCHER_NAME = re.compile(r"(?i)test|spec|check|\bci\b|\.mk$")
_SCRIPT = re.compile(r"(^|/)[^/.]+$|\.(sh|bash|mk|bats)$")
# The tools whose settings decide whether a run passes, by what shows that a recipe starts them.
_TOOLS = {"coverage": r"--cov\b|\bcoverage\s+(run|report)", "c8": r"\bc8\b", "nyc": r"\bnyc\b"}


@dataclass
class Launch:
    files: set[str] = field(default_factory=set)
    # The coverage tools that the recipes start.
    tools: set[str] = field(default_factory=set)


def launch_of(files: Files, suite: Suite) -> Launch:
    launch = Launch()
    scripts = table(read(files, suite.cwd, "package.json"), "scripts")
    texts = [" ".join(suite.command)]
    for text in texts:
        launch.tools.update(tool for tool, pattern in _TOOLS.items() if re.search(pattern, text))
        words = set(re.findall(r"[\w./:@+-]+", text))
        found = _scripts_run(words, scripts)
        for path in _files_named(files, suite.cwd, words):
            found.append(files.text(path))
            if not is_manifest(path):
                launch.files.add(path)
        if "pytest" in words:
            found += _pytest_options(files, suite.cwd)
        texts.extend(other for other in dict.fromkeys(found) if other not in texts)
    return launch


def _scripts_run(words: set[str], scripts: dict[str, object]) -> list[str]:
    if words.isdisjoint(("npm", "pnpm", "yarn", "run-s", "run-p", "npm-run-all")):
        return []
    return [str(script) for name, script in scripts.items() if re.sub("^(pre|post)", "", name) in words]


def _files_named(files: Files, folder: str, words: set[str]) -> list[str]:
    recipes = [name for word in words for name in _RECIPES.get(word, ())]
    paths = {within(folder, name) for name in (*recipes, *filter(_is_launcher, words))}
    return sorted(path for path in paths if files.objects.find(files.tree, path))


def _is_launcher(word: str) -> bool:
    name = posixpath.basename(word)
    is_program = is_source(name) or _SCRIPT.search(name)
    return bool(is_program and _LAUNCHER_NAME.search(word)) and not is_test_file(name)


def _pytest_options(files: Files, folder: str) -> list[str]:
    settings = (files.text(within(folder, name)) for name in ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"))
    return ["--cov" for text in settings if "--cov" in text]
