"""`hook install`: adds the stop hook to an agent's settings in the repository, and keeps all else that is there."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.workspace.git.repository import Git
from telos.workspace.storage.home import write_whole

from .agents import AGENTS

_NEW_FILE_MODE = 0o644


def install(where: Path, name: str) -> list[str]:
    agent = AGENTS[name]
    root = Git.discover(where).root
    if is_installed(root, name):
        return [f"{agent.settings} has the hook already"]
    path = (root / agent.settings).resolve()
    old, mode = "", _NEW_FILE_MODE
    if path.exists():
        old, mode = path.read_bytes().decode("utf-8-sig", errors="surrogateescape"), path.stat().st_mode
    notes = [f"added the stop hook to {agent.settings}", agent.advice]
    program = "telos"
    if not shutil.which(program):
        program = shlex.quote(str(Path(sys.executable).with_name("telos")))
        notes.append("telos is not on your PATH, so the hook names it by its path on this machine")
    settings = _with_hook(old, name, f"{program} hook run {name}")
    write_whole(path, _written_like(old, settings).encode(errors="surrogateescape"))
    path.chmod(mode)
    return list(filter(None, notes))


def is_installed(root: Path, name: str) -> bool:
    path = root / AGENTS[name].settings
    return path.is_file() and re.search(rf"telos'? hook run {name}\b".encode(), path.read_bytes()) is not None


def _with_hook(text: str, name: str, command: str) -> dict[str, Any]:
    agent = AGENTS[name]
    hook = {"command": command, "timeout": agent.timeout}
    try:
        settings: dict[str, Any] = json.loads(text.strip() or "{}")
        if agent.is_flat:
            settings.setdefault("version", 1)
            settings.setdefault("hooks", {}).setdefault(agent.event, []).append(hook)
        else:
            settings.setdefault("hooks", {}).setdefault(agent.event, []).append(
                {"hooks": [{"type": "command", **hook}]}
            )
    except (ValueError, AttributeError) as error:
        problem = f"it is not plain JSON with a list at hooks.{agent.event}: {error}"
        remedy = f"mend it, or add a hook with the command `{command}` by hand; telos left the file as it is"
        raise Invalid(Code.USAGE, agent.settings, [problem], remedy) from None
    return settings


def _written_like(old: str, settings: dict[str, Any]) -> str:
    indent = next(iter(re.findall(r"\n([ \t]+)", old)), "  ")
    text = json.dumps(settings, indent=indent, ensure_ascii=False) + "\n"
    if "\r\n" in old:
        return text.replace("\n", "\r\n")
    return text
