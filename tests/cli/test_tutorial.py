"""Runs the commands of docs/tutorial.md, and compares what they print with the page.

An `sh` block must succeed and print nothing. In a `console` block, each `$ ` line is a command, and its output follows.
To write the present output into the page: `TELOS_UPDATE_TUTORIAL=1 python -m pytest tests/cli/test_tutorial.py`.
"""

import compileall
import os
import re
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest
from project import TELOS

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
BLOCK = re.compile(r"(?ms)^```(sh|console)\n(.*?)^```$")
APPROVAL = re.compile(r"telos approve [0-9a-f]+")
# The page shows this in the place of the folder that the test works in.
SHOWN_HOME = "/home/you"
MASKS = {
    r"\b[0-9a-f]{12,}\b": "HASH",
    r"ed25519:\S+": "KEY",
    r"\b\d+(\.\d+)? ?s\b": "TIME",
}
PYTEST_PACKAGES = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments")


def plain_environment(folder):
    """The `bin` folder of a Python that has only pytest. This environment's plug-ins would slow every run."""
    venv.create(folder, symlinks=True)
    ours = Path(sysconfig.get_path("purelib"))
    (packages,) = folder.glob("lib/*/site-packages")
    for name in PYTEST_PACKAGES:
        shutil.copytree(ours / name, packages / name)
        for metadata in ours.glob(f"{name}-[0-9]*.dist-info"):
            shutil.copytree(metadata, packages / metadata.name)
    shutil.copy(ours / "py.py", packages)
    # The sandbox keeps no bytecode between runs. pytest imports hardly any of the many lexers.
    compileall.compile_dir(packages, quiet=2, rx=re.compile(r"/lexers/(?!__init__|_mapping|python|diff)"))
    (folder / "bin/telos").symlink_to(TELOS)
    return folder / "bin"


class Shell:
    """Runs one script after another, and keeps the folder and the exit status between them as a terminal would."""

    def __init__(self, home, programs):
        self.home = home
        self.folder = home
        self.status = 0
        self.last_approval = ""
        (home / ".gitconfig").write_text("[user]\nname = You\nemail = you@example.org\n")
        self.env = {
            "HOME": str(home),
            "TELOS_HOME": str(home / ".local/share/telos"),
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "LANG": "C.UTF-8",
        }

    def run(self, script):
        note = self.home / ".folder"
        whole = f"trap 'pwd > \"$HOME/{note.name}\"' EXIT\n(exit {self.status})\n{script}"
        done = subprocess.run(
            ["bash", "-c", whole],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=120,
        )
        self.status = done.returncode
        self.folder = Path(note.read_text().strip())
        output = done.stdout.replace(str(self.home), SHOWN_HOME)
        return "".join(f"{line.rstrip()}\n" for line in output.splitlines())

    def transcript(self, block):
        """A console block with its commands' real output."""
        text = ""
        for command in re.findall(r"(?m)^\$ (.*)", block):
            # A reader copies the request's hash from the output before, and so does this.
            command = APPROVAL.sub(self.last_approval, command)
            output = self.run(command)
            if suggested := APPROVAL.search(output):
                self.last_approval = suggested[0]
            text += f"$ {command}\n{output}"
        return text

    def replay(self, match):
        kind, block = match.groups()
        if kind == "console":
            return f"```console\n{self.transcript(block)}```"
        output = self.run(f"set -e\n{block}")
        assert (self.status, output) == (0, ""), block
        return match[0]


def masked(text):
    for pattern, word in MASKS.items():
        text = re.sub(pattern, word, text)
    return text


@pytest.mark.slow
def test_the_tutorial_shows_what_its_commands_print(tmp_path, tmp_path_factory):
    page = PAGE.read_text(encoding="utf-8")
    shell = Shell(tmp_path.resolve(), plain_environment(tmp_path_factory.mktemp("python")))
    replayed = BLOCK.sub(shell.replay, page)

    # The prose tells this story, so an update of the output must not change it.
    verdicts = re.findall(r"(?m)^(Ready|Blocked|Unknown|Error):", replayed)
    assert verdicts == ["Ready", "Blocked", "Blocked", "Blocked", "Ready", "Ready", "Blocked"], replayed
    if os.environ.get("TELOS_UPDATE_TUTORIAL"):
        PAGE.write_text(replayed, encoding="utf-8")
    else:
        assert masked(replayed) == masked(page), "if the output is right, run this with TELOS_UPDATE_TUTORIAL=1"
