"""Tells whether a change to `.travis.yml` can affect how changes are judged, or reach a secret."""

import re

from telos.gate.edits import Edit

from .ci_steps import mapping_of
from .manifests import strings

_VERSION_LISTS = ("go", "python", "node_js", "rust", "rvm", "jdk")
_TEST_COMMAND = re.compile(
    r"((go|cargo|npm|yarn|mvn|make|rake) test|pytest|tox|rspec)( +(--?[\w-]+|\./[\w./]*|tests?/?))*"
)


def is_harmless(edit: Edit) -> bool:
    """Travis hands its secrets to every step, so only the versions may change, and a first file may only run tests."""
    old, new = (mapping_of(text or "") for text in (edit.before, edit.after))
    if "120000" in edit.modes or old is None or not new:
        return False
    versions = [version for key in _VERSION_LISTS for version in strings(new.pop(key, None))]
    if not all(re.fullmatch(r"[\w./*-]+", version) for version in versions):
        return False
    if edit.before is not None:
        return new == {key: value for key, value in old.items() if key not in _VERSION_LISTS}
    return new.keys() == {"language", "script"} and _only_runs_tests(new["script"])


def _only_runs_tests(script: object) -> bool:
    lines = strings(script)
    if isinstance(script, list) and lines != script:
        return False
    return bool(lines) and all(map(_TEST_COMMAND.fullmatch, lines))
