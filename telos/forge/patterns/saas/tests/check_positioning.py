import re
from importlib import import_module

from support import page

CLAIM = r"[-*] \S.+ \(`(check_(?:schema|architecture|security|evals|operations|frontend))\.py::(test_\w+)`\)"


def section(title):
    return "".join(re.findall(rf"(?ms)^## {title}\s*?\n(.*?)(?=^## |\Z)", page("POSITIONING.md")))


def test_each_claim_points_to_a_check_that_passes():
    claims = {line: re.fullmatch(CLAIM, line.strip()) for line in section("Claims").splitlines() if line.strip()}
    assert not [line for line, found in claims.items() if not found], "these claims name no check"
    checks = [
        getattr(import_module(module), name) for module, name in dict.fromkeys(c.groups() for c in claims.values())
    ]
    assert len(checks) >= 3, "the claims must rest on three checks or more"
    for check in checks:
        check()


def test_its_quality_is_labelled_as_a_judgment():
    assert "a seat's judgment, not a measurement" in " ".join(section("Quality").split())
