"""The starter's DESIGN.md: each component's purpose, and the files that are really there. Runs in the sandbox."""

import json
from pathlib import Path


def write(name: str, purposes: "dict[str, str]") -> None:
    lines = [f"# The design of {name}"]
    for component, writes in json.loads(Path("tests/workstreams.json").read_text(encoding="utf-8")).items():
        paths = [path for declared in writes for path in (Path(declared), *sorted(Path(declared).rglob("*")))]
        files = [f"- `{path}`" for path in paths if path.is_file() and "__pycache__" not in path.parts]
        lines += ["", f"## {component}", "", " ".join(purposes[component].split()), "", *files]
    Path("DESIGN.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
