"""Reads a Makefile's recipes, such as the one that runs the tests."""

import re

from telos.workspace.git.objects import Files

from .manifests import within

_NAMES = ("GNUmakefile", "makefile", "Makefile")
_TARGETS = ("test", "tests", "check")
_VARIABLE = re.compile(r"(?m)^(export +)?(\w+) *[:?]*= *(.*?)\s*$")
_NESTED_VARIABLES = 3
_USE = re.compile(r"\$[({](\w+)[)}]")


def recipe_for_tests(files: Files, folder: str) -> tuple[str, str]:
    """The target's name, and its recipe as a script with those of its prerequisites. Both may be empty."""
    text = _makefile(files, folder)
    rules = _rules(text)
    target = next((name for name in _TARGETS if name in rules), "")
    # Many projects give the name `check` to their linters.
    if not target or (target == "check" and "test" not in "".join(rules[target])):
        return "", ""
    recipe = "".join(rules[name][1] for name in (*rules[target][0].split(), target) if name in rules)
    return target, _as_script(recipe, text)


def recipes(files: Files) -> dict[str, str]:
    """Each target's own recipe, in the Makefile at the root."""
    text = _makefile(files, "")
    return {name: _as_script(recipe, text) for name, (_, recipe) in _rules(text).items()}


def _makefile(files: Files, folder: str) -> str:
    text = next(filter(None, (files.text(within(folder, name)) for name in _NAMES)), "")
    return text.replace("\r", "").replace("\\\n", " ")


def _rules(makefile: str) -> dict[str, tuple[str, str]]:
    """The prerequisites and the recipe of each target."""
    found = re.findall(r"(?m)^([\w-]+) *:(?!=)(.*)((?:\n\t.*)*)", makefile)
    return {name: (needs, recipe) for name, needs, recipe in found}


def _as_script(recipe: str, makefile: str) -> str:
    script = "\n".join(line.lstrip("\t@-+") for line in recipe.splitlines())
    variables = _VARIABLE.findall(makefile)
    exports = [f"export {name}='{value}'" for is_exported, name, value in variables if is_exported]
    script = "\n".join([*exports, script])
    values = {name: value for _, name, value in variables}
    for _ in range(_NESTED_VARIABLES):
        script = _USE.sub(lambda use: values.get(use[1], ""), script)
    return script
