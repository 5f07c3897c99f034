"""DESIGN.md names exactly the components of the plan, each with exactly the files that it built."""

import json
import re
import subprocess
from pathlib import Path

PRODUCT = Path(__file__).parents[1]


def components(design: str) -> "dict[str, tuple[set[str], str]]":
    """Each section's listed files, and the rest of its text."""
    pieces = re.split(r"(?m)^## +(.*?)\s*$", design)
    listed = r"(?m)^[-*] +`([^`\n]+)`.*$"
    return {
        title: (set(re.findall(listed, body)), re.sub(listed, "", body))
        for title, body in zip(pieces[1::2], pieces[2::2])  # noqa: B905
    }


def test_the_design_matches_the_plan_and_the_tree() -> None:
    planned = json.loads((PRODUCT / "tests/workstreams.json").read_text(encoding="utf-8"))
    described = components((PRODUCT / "DESIGN.md").read_text(encoding="utf-8"))
    assert sorted(described) == sorted(planned), "a component is missing or invented"
    for component, writes in planned.items():
        command = ["git", "--literal-pathspecs", "ls-files", "-z", "--", *writes]
        built = set(subprocess.check_output(command, cwd=PRODUCT, text=True).split("\0")[:-1])
        files, prose = described[component]
        assert files == built, f"{component} lists other files than it built"
        assert len(prose.split()) >= 6, f"{component} is not described"
