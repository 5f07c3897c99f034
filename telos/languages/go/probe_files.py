"""Gives each instrumented package its copy of `probe/marks.go`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from tree_sitter import Node

from telos.languages.syntax import text_of


def probe_files(roots: Mapping[str, Node]) -> dict[str, str]:
    """Build tags let a folder hold several packages, so a copy is built only where a file that calls it is."""
    constraints: dict[tuple[str, str], set[str]] = defaultdict(set)
    for path, root in roots.items():
        folder, name = posixpath.split(path)
        clause = next((node for node in root.named_children if node.type == "package_clause"), None)
        if clause and not name.startswith((".", "_")):
            constraints[folder, text_of(clause.named_children[-1])].add(_constraint(root, clause))
    source = (Path(__file__).parent / "probe/marks.go").read_text()
    files = {}
    for (folder, package), own in constraints.items():
        text = source.replace("package probe", f"package {package}")
        if all(own):
            text = f"//go:build {' || '.join(sorted(own))}\n\n{text}"
        files[posixpath.join(folder, f"telos_{package}_marks.go")] = text
    return files


def _constraint(root: Node, clause: Node) -> str:
    """A file's build tags as one expression. In the older form, a comma or a new line means "and", and a space "or"."""
    header = "\n".join(text_of(node) for node in root.children if node.end_byte <= clause.start_byte)
    if found := re.search(r"(?m)^//go:build (.*)", header):
        return found[1].strip()
    lines = re.findall(r"(?m)^// *\+build (.*)", header)
    return " && ".join(f"({' || '.join(line.split()).replace(',', ' && ')})" for line in lines)
