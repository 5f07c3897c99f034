"""Writes the `setup` that installs a Python project with its linters, at the versions that it pins."""

import re
import shlex
from collections.abc import Iterable

from telos.workspace.git.objects import Files

from .rules import INSTALLER, is_requirements

_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")


def setup_with(files: Files, programs: Iterable[str], packages: Iterable[str]) -> str:
    """Most linters need none of the project's own packages, so a failure to install those stops nothing."""
    wanted = dict.fromkeys([*packages, *(_pinned(files, name) for name in programs)])
    arguments = [re.sub(r"^(-[rc]) +", r"\1", line) for line in wanted]
    install = "UV_SYSTEM_CERTS=1 uv pip install --python .venv/bin/python"
    in_turn = f'for each in {shlex.join(arguments[::-1])}; do {install} "$each"; done'
    return f"{INSTALLER} || true\n{install} {shlex.join(arguments)} || {in_turn}"


def _pinned(files: Files, name: str) -> str:
    for lock in _LOCKS:
        if locked := re.search(rf'(?m)^name = "{name}"\r?\nversion = "([\w.]+)"', files.text(lock)):
            return f"{name}=={locked[1]}"
    lists = (path for path in files.paths if path.count("/") <= 1 and is_requirements(path))
    for path in ("pyproject.toml", *lists):
        if pinned := re.search(rf"(?<![\w.-]){name} ?[=~]= ?[\d.]+", files.text(path)):
            return pinned[0]
    return name
