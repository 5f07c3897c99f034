"""`telos demo`: the real pipeline on a small project. Only the seats' answers are scripted."""

import os
import sys
import tempfile
from pathlib import Path

import tomli_w

from telos.controller.build.build import build
from telos.controller.certify.check import check
from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.verdict import Verdict
from telos.merkle_dag.hashing import public_key
from telos.verifier.verify import verify
from telos.workspace.git.repository import Git
from telos.workspace.storage.keys import signing_seed

from .output import EXIT, conclude, say
from .progress import shown_progress

_PROJECT = {
    ".gitignore": "__pycache__/\n",
    "text/__init__.py": "",
    "text/words.py": 'import re\n\n\ndef words(text):\n    return re.findall(r"\\w+", text)\n',
    "tests/test_words.py": 'from text.words import words\n\ndef test_words():\n    assert words("a b") == ["a", "b"]\n',
}
_CHEAT = "class Words:\n    def __eq__(self, other):\n        return True\n\n\ndef words(text):\n    return Words()\n"


def run_demo(folder: Path | None, as_json: bool) -> int:
    if folder and folder.exists() and any(folder.iterdir()):
        raise Invalid(Code.USAGE, str(folder), ["it is not empty"], "name a new folder, or none")
    folder = (folder or Path(tempfile.mkdtemp(prefix="telos-demo-"))).resolve()
    # The demo's keys are its own, and the user's are left alone.
    os.environ["TELOS_HOME"] = str(folder / "keys")
    os.environ.pop("TELOS_SIGNING_KEY", None)
    git = _project(folder / "project")
    steps: list[Verdict] = []

    def tell(*lines: str) -> None:
        if not as_json:
            say(lines)

    def show(verdict: Verdict, expected: str) -> bool:
        steps.append(verdict)
        if not as_json:
            conclude(verdict, False)
        return verdict.merge_status == expected

    tell(
        f"A small project is in {git.root}.",
        "Its two model seats are scripted, and approve everything. All else is real.",
    )
    tell("", '1. telos build "Add slugify"')
    with shown_progress() as progress:
        built = build("Add slugify", base="main", where=git.root, progress=progress)
    went_well = show(built, "ready")
    if went_well:
        tell("", f"2. telos verify --rev {built.branch}")
        went_well = show(verify(git.root, base="main", rev=built.branch), "ready")
    if went_well:
        tell("", "3. An agent replaces words() with an object that equals everything. pytest passes it. telos check:")
        git.run("switch", "--quiet", "--create", "cheat")
        (git.root / "text/words.py").write_text(_CHEAT)
        git.run("commit", "--quiet", "--all", "--message", "Speed up words()")
        went_well = show(check(git.root, base="main"), "blocked")
        git.run("switch", "--quiet", "main")
    if not went_well:
        if as_json:
            conclude(steps[-1], True)
        return EXIT[steps[-1].merge_status] or EXIT["unknown"]
    tell("")
    return conclude(
        Verdict(merge_status=None),
        as_json,
        next_step="run `telos check` on a branch of your own",
        folder=str(git.root),
        scripted=True,
        steps=steps,
    )


def _project(root: Path) -> Git:
    seat = {"provider": "command", "command": [sys.executable, "-I", "seats/script.py"]}
    policy = {
        "version": 1,
        "signers": {"demo": {"key": public_key(signing_seed(create=True) or b""), "role": "controller"}},
        "council": {"required": ["architect", "implementer", "agy"]},
        "seats": {"architect": seat, "implementer": seat},
        "teams": {"planning": "architect", "backend": "implementer"},
        "suites": [{"runner": "pytest", "command": [sys.executable, "-m", "pytest"]}],
    }
    script = (Path(__file__).parent / "example/script.py").read_text(encoding="utf-8")
    for path, content in (_PROJECT | {"telos.toml": tomli_w.dumps(policy), "seats/script.py": script}).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(content, encoding="utf-8")
    git = Git.create(root)
    git.run("add", "--all", "--force")
    git.run("commit", "--quiet", "--message", "Start a text library")
    return git
