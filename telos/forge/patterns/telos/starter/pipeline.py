"""The steps as a telos plan, and a folder as telos's facts."""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from telos.gate.testing.outcomes import Case
from telos.merkle_dag.compiler import compile_plan
from telos.merkle_dag.hashing import content_hash
from telos.merkle_dag.plan import FileSource, PlanSource, Task
from telos.merkle_dag.tree import EXECUTABLE, FILE, SYMLINK, Entry

LEDGER, PLAN = ".telos/ledger.jsonl", ".telos/plan.json"


def parser_of(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=Path, default=Path(__file__).with_name("steps.json"))
    return parser


def plan_of(steps, inputs):
    tasks = tuple(
        Task(s["id"], s["run"], tuple(s["writes"]), needs=tuple(s.get("needs", ())), check=("sh", "-c", s["check"]))
        for s in json.loads(steps.read_bytes())
    )
    return compile_plan(PlanSource("Run the pipeline", tasks, tuple(FileSource(path, "") for path in inputs)), inputs)


def entry_of(path):
    if path.is_symlink():
        data, mode = os.fsencode(path.readlink()), SYMLINK
    else:
        data, mode = path.read_bytes(), EXECUTABLE if path.stat().st_mode & 0o100 else FILE
    return Entry(content_hash(data), mode, hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest())


def files_in(folder):
    paths = {p.relative_to(folder).as_posix(): p for p in sorted(folder.rglob("*")) if p.is_symlink() or p.is_file()}
    return {name: entry_of(path) for name, path in paths.items() if name not in (LEDGER, PLAN)}


def checked(task, folder):
    """Runs the check in a copy, so that it cannot change what it judges."""
    with TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch, "copy"), symlinks=True)
        done = subprocess.run(task.check, cwd=copy, stdin=subprocess.DEVNULL, capture_output=True)
    return Case("failed" if done.returncode else "passed", (done.stdout + done.stderr).decode(errors="replace"))
