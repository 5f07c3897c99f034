import json
import subprocess
import sys
from pathlib import Path

PRODUCT = Path(__file__).parents[1]
SPEC = json.loads((PRODUCT / "tests/spec.json").read_text())


def test_it_greets_each_guest():
    for guest in SPEC["derived"]["guests"]:
        printed = subprocess.check_output([sys.executable, PRODUCT / "greet.py", guest], text=True)
        assert printed == f"{SPEC['greeting']}, {guest}\n"
