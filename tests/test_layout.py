"""The rules of the layout that CONTRIBUTING.md states. `lint-imports` checks the order of the packages."""

import ast
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import get_args

import grimp
import networkx

from telos.gate.ledger.events import Event

ROOT = Path(__file__).parents[1]
TRUSTED = {"merkle_dag", "gate", "workspace", "languages", "verifier"}
SOURCES = [path for path in (ROOT / "telos").rglob("*.py") if "patterns" not in path.parts]
LOADED_BY_VERIFY = """
import sys, telos
assert telos.verify(base="main").merge_status == "ready"
for name, module in sys.modules.items():
    if name.startswith("telos."):
        print(name, len(open(module.__file__).readlines()))
"""


def test_no_modules_import_each_other():
    imports = grimp.build_graph("telos", cache_dir=None)
    graph = networkx.DiGraph({name: imports.find_modules_directly_imported_by(name) for name in imports.modules})
    assert [group for group in networkx.strongly_connected_components(graph) if len(group) > 1] == []


def test_no_class_name_is_defined_twice():
    modules = (ast.parse(path.read_text(encoding="utf-8")) for path in SOURCES)
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_verify_loads_only_the_first_five_packages_and_the_threat_model_says_how_much(built):
    command = [sys.executable, "-c", LOADED_BY_VERIFY]
    listing = subprocess.run(command, cwd=built.root, env=built.env, capture_output=True, text=True, check=True).stdout
    lines = {name: int(count) for name, count in map(str.split, listing.splitlines())}
    assert {name.split(".")[1] for name in lines} == TRUSTED
    page = (ROOT / "docs/threat-model.md").read_text(encoding="utf-8")
    stated = re.search(r"loads about (\d+) modules and ([\d,]+) lines", page)
    for said, true in zip(stated.groups(), (len(lines), sum(lines.values())), strict=True):
        assert abs(int(said.replace(",", "")) - true) < true / 20, f"it loads {len(lines)} and {sum(lines.values())}"


def test_the_contracts_describe_every_kind_of_record():
    tables = "".join(re.findall(r"(?m)^\|[^|]*", "\n".join(page.read_text() for page in ROOT.glob("contracts/*.md"))))
    assert [tag for kind in get_args(Event) if f"`{(tag := kind.__struct_config__.tag)}`" not in tables] == []


def test_the_manual_names_only_source_files_that_exist():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("contracts/*.md")]
    named = {name for page in pages for name in re.findall(r"`(telos/[\w/]+\.\w+)`", page.read_text(encoding="utf-8"))}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
