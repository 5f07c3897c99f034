"""Reads the recipe with which a Makefile runs the tests."""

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
    text = next(filter(None, (files.text(within(folder, name)) for name in _NAMES)), "")
    text = text.replace("\r", "").replace("\\\n", " ")
    rules = {
        name: (needs, recipe) for name, needs, recipe in re.findall(r"(?m)^([\w-]+) *:(?!=)(.*)((?:\n\t.*)*)", text)
    }
    target = next((name for name in _TARGETS if name in rules), "")
    # Many projects give the name `check` to their linters.
    if not target or (target == "check" and "test" not in "".join(rules[target])):
        return "", ""
    recipes = [rules[name][1] for name in (*rules[target][0].split(), target) if name in rules]
    script = "\n".join(line.lstrip("\t@-+") for recipe in recipes for line in recipe.splitlines())
    return target, _with_variables(script, text)


def _with_variables(script: str, makefile: str) -> str:
    variables = _VARIABLE.findall(makefile)
    exports = [f"export {name}='{value}'" for is_exported, name, value in variables if is_exported]
    script = "\n".join([*exports, script])
    values = {name: value for _, name, value in variables}
    for _ in range(_NESTED_VARIABLES):
        script = _USE.sub(lambda use: values.get(use[1], ""), script)
    return script
