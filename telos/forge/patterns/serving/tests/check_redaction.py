import subprocess
import sys

from support import MARK, PRODUCT, SPEC, card, private, samples, word


def redacted(text):
    return subprocess.check_output([sys.executable, PRODUCT / "redact.py"], input=text, encoding="utf-8", timeout=60)


def test_what_is_private_is_taken_out():
    things, around = private(), word()
    lines = "".join(f"{around} {thing}, ({thing}).\n" for thing in things)
    assert redacted(lines) == f"{around} {MARK}, ({MARK}).\n" * len(things)
    if "card" in SPEC["redact"]:
        assert redacted(f"{card()} 12/29").startswith(MARK)


def test_nothing_else_is_changed():
    allowed = [thing for kind, things in samples().items() if kind not in SPEC["redact"] for thing in things]
    text = "; ".join([word(), "2031-04-05", "3.14", "@zq", card(valid=False), *allowed])
    assert redacted(text) == text
