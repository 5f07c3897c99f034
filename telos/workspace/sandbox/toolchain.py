"""Finds the interpreters that a command needs, so that the sandbox can show them and nothing around them."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from telos.merkle_dag.hashing import digest, short
from telos.workspace.storage.home import cache_folder, write_whole
from telos.workspace.threads import together

from .execute import SYSTEM
from .needs import Needs

_SYSTEM_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")


@dataclass(frozen=True)
class Toolchain:
    """`shown` are the folders and files to mount, and `search` is the sandbox's PATH."""

    shown: tuple[Path, ...]
    search: tuple[str, ...]


def is_system(path: Path) -> bool:
    return any(path.is_relative_to(top) for top in SYSTEM)


def toolchain(programs: list[str], needs: Needs) -> Toolchain:
    """`programs` are names on the user's PATH, or absolute paths. The first one's folder leads the PATH."""
    names = dict.fromkeys((*programs, *needs.programs))
    # The first time, a version manager takes a tenth of a second for each.
    located = together(partial(locate, name, os.environ.get("PATH", "")) for name in names)
    found = [path for path in located if path]
    shown = [path for program in found for path in _needed_by(program, needs) if not is_system(path)]
    # The base interpreter stays reachable where its virtual environment is left out, as it is during `setup`.
    folders = [*(program.parent for program in found), *(program.resolve().parent for program in found)]
    search = [str(folder) for index, folder in enumerate(folders) if index == 0 or not is_system(folder)]
    return Toolchain(tuple(dict.fromkeys(shown)), tuple(dict.fromkeys([*search, *_SYSTEM_PATH])))


@cache
def locate(name: str, search: str) -> Path | None:
    if "/" in name and not os.path.isabs(name):
        return None
    absolute = [folder for folder in search.split(os.pathsep) if os.path.isabs(folder)]
    found = shutil.which(name, path=os.pathsep.join(absolute))
    if not found:
        return None
    if Path(found).parent.name == "shims":
        others = os.pathsep.join(folder for folder in absolute if Path(folder).name != "shims")
        return _behind_shim(Path(found)) or locate(name, others)
    if _is_of_rustup(Path(found)):
        return _behind_rustup(Path(found))
    return Path(found)


def _is_of_rustup(program: Path) -> bool:
    """Whether it only stands for a program of rustup's. Cargo's token lies in the folder above such a one."""
    rustup = program.with_name("rustup")
    return program != rustup and rustup.exists() and program.samefile(rustup)


def rustup_home() -> Path:
    """Unless a variable names it, it lies beside the `.cargo` that holds rustup itself."""
    program = Path(shutil.which("rustup") or "/")
    beside = (folder.with_name(".rustup") for folder in program.parents if folder.name == ".cargo")
    return Path(os.environ.get("RUSTUP_HOME") or next(filter(Path.is_dir, beside), Path.home() / ".rustup"))


def _behind_rustup(proxy: Path) -> Path | None:
    home = rustup_home()
    defaults = {"RUSTUP_HOME": str(home), "RUSTUP_AUTO_INSTALL": "0"}
    return _asked(str(proxy.with_name("rustup")), proxy, [home / "settings.toml"], defaults)


def _behind_shim(shim: Path) -> Path | None:
    top = shim.parent.parent
    manager = next((m for m in ("pyenv", "asdf", "mise", "nodenv", "rbenv", "goenv", "jenv") if m in top.name), None)
    if manager is None:
        return None
    settings = (top / "version", Path.home() / ".tool-versions", Path.home() / ".config/mise/config.toml")
    program = shutil.which(manager) or str(top / "bin" / manager)
    return _asked(program, shim, settings, {f"{manager.upper()}_ROOT": str(top)})


def _asked(manager: str, shim: Path, settings: Sequence[Path], defaults: Mapping[str, str]) -> Path | None:
    """Asks a version manager which program its shim stands for. Shims are slow, so the answer is kept."""
    state = [path.stat().st_mtime_ns for path in settings if path.exists()]
    chosen = sorted((name, value) for name, value in os.environ.items() if name.endswith(("_VERSION", "_TOOLCHAIN")))
    kept = cache_folder() / "shims" / short(digest("cache", [str(shim), state, chosen]))
    with suppress(OSError):
        if (known := Path(kept.read_text())).is_file():
            return known
    with suppress(OSError, subprocess.SubprocessError):
        # From the root folder, so that no file of the change picks the program.
        env = {**defaults, **os.environ}
        ask = [manager, "which", shim.name]
        answer = subprocess.run(
            ask, cwd="/", env=env, capture_output=True, text=True, timeout=30, check=True
        ).stdout.strip()
        with suppress(OSError):
            write_whole(kept, answer.encode())
        return Path(answer)
    return None


def _needed_by(program: Path, needs: Needs, depth: int = 0) -> Iterator[Path]:
    """The installation of each link on the way to the program, and of the interpreter that a script names."""
    for _ in range(16):
        if _is_among_links(program):
            yield program.parent
        else:
            yield _installation(program, needs)
        if not program.is_symlink():
            break
        program = Path(os.path.normpath(program.parent / os.readlink(program)))
    with suppress(OSError, IndexError):
        with open(program, "rb") as file:
            first = file.readline(512)
        if first.startswith(b"#!") and not depth:
            yield from _needed_by(Path(os.fsdecode(first[2:].split()[0])), needs, 1)


def _is_among_links(program: Path) -> bool:
    """Whether it is in a folder such as npm's `bin`, which can be shown whole since it holds nothing but links.

    Mounted alone, a link turns into the file that it names, and a Node program then misses the modules beside it.
    """
    with suppress(OSError):
        is_of_npm = "node_modules" in program.resolve().parts and "node_modules" not in program.parts
        return is_of_npm and all(entry.is_symlink() for entry in program.parent.iterdir())
    return False


def _installation(program: Path, needs: Needs) -> Path:
    for parent in program.parents:
        if parent.name == "node_modules":
            return parent
    prefix = program.parent.parent
    is_own_folder = not Path.home().is_relative_to(prefix) and prefix != Path.home() / ".local"
    if is_own_folder and not is_system(prefix) and any(any(prefix.glob(mark)) for mark in needs.install_marks):
        return prefix
    return program
