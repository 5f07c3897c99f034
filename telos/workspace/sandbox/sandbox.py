"""A throwaway copy of a tree, with the folders and mounts that a sandboxed command needs."""

import os
import secrets
import shutil
import stat
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from telos.gate.codes import Code
from telos.gate.errors import Refused
from telos.gate.policy import SandboxSettings
from telos.merkle_dag import limits
from telos.merkle_dag.plan import Suite
from telos.workspace.storage.cache import entry_name, in_use
from telos.workspace.storage.home import cache_folder

from .confinement import Confinement, Mount, Observer
from .execute import Finished, backend, execute
from .ports import own_ports
from .setups import Installed, is_environment


def _seen_at(source: Path, wanted: str) -> str:
    if backend.RELOCATES:
        return wanted
    return str(source)


@dataclass
class Sandbox:
    """`tree` is the copy as this process sees it. Write to it only before `run`, and read nothing from it afterwards.

    Commands see the copy at `root`, which is the repository's own path, and a folder for reports at `exchange`.
    """

    folder: Path
    tree: Path
    repository: Path
    suite: Suite
    limits: SandboxSettings
    private: tuple[Path, ...]
    cancelled: threading.Event
    probes: Mapping[str, Path]
    search: tuple[str, ...] = ()
    outside: list[Mount] = field(default_factory=list)
    inside: list[Mount] = field(default_factory=list)
    observer: Observer | None = None
    # A random word for what a runner adds to the tree. It stays the same for as long as what was compiled is kept.
    seed: str = field(default_factory=lambda: secrets.token_hex(6))

    def __post_init__(self) -> None:
        for name in ("tmp", "home", "exchange", "control"):
            (self.folder / name).mkdir()
        self.root = _seen_at(self.tree, str(self.repository))
        self.exchange = _seen_at(self.folder / "exchange", "/run/telos/exchange")
        self.home = _seen_at(self.folder / "home", "/home/telos")

    def probe(self, language: str) -> str:
        """Where commands see a language's probe, read-only."""
        return _seen_at(self.probes[language], f"/run/telos/probe/{language}")

    def show(self, source: Path, path: str) -> None:
        """Mounts `source` at `path` in the tree. Tools keep caches in an environment, so it gets a throwaway layer."""
        target = self.tree / path
        if os.path.lexists(target) or not self._is_plain_way(target):
            raise Refused(
                Code.PATH_ESCAPE,
                f"{path} is mounted for the tests, but the tree supplies it",
                f"take {path} out of git (`git rm -r --cached {path}`) and ignore it",
            )
        target.parent.mkdir(parents=True, exist_ok=True)
        if not backend.RELOCATES:
            target.symlink_to(source)
        elif source.is_dir():
            target.mkdir()
        else:
            target.touch()
        self.inside.append(Mount(source, f"{self.root}/{path}", layered=is_environment(source, target.name)))

    def _is_plain_way(self, target: Path) -> bool:
        return os.path.realpath(target.parent) == str(target.parent) and not any(map(Path.is_file, target.parents))

    def install(self, result: Path, installed: Installed) -> None:
        """Gives the sandbox what `setup` made. Nothing that runs here can change the kept result."""
        for path in installed.environments:
            self.show(result / "tree" / path, path)
        for path in installed.extras:
            source = result / "tree" / path
            target = self.tree / path
            if not os.path.lexists(target) and self._is_plain_way(target) and target.parent.is_dir():
                _copy(source, target)
        for source in (result / "home").iterdir():
            if source.name in (".cache", ".config") or source.is_symlink():
                _copy(source, self.folder / "home" / source.name)
            elif source.is_file() or any(source.iterdir()):
                self.inside.append(Mount(source, f"{self.home}/{source.name}"))

    def allow_writing(self, folder: str) -> None:
        """Lays a throwaway layer over a folder of the home that `install` gave."""
        for index, mount in enumerate(self.inside):
            if mount.target == f"{self.home}/{folder}":
                self.inside[index] = mount._replace(layered=True)

    def cover(self, path: str, text: str) -> None:
        """Shows this text in the place of a file that `install` gave."""
        source = self.folder / "control" / f"cover-{len(self.inside)}"
        source.write_text(text)
        self.inside.append(Mount(source, f"{self.root}/{path}"))

    def lend(self, program: Path) -> str:
        """Shows one program of this machine and nothing around it. Returns where commands see it."""
        target = _seen_at(program, f"/run/telos/programs/{program.name}")
        self.outside.append(Mount(program, target))
        return target

    @contextmanager
    def kept(self, folder: str, user: object, *, is_trusted: bool, needs_writing: bool = True) -> Iterator[None]:
        """Gives a folder of the home what it held when this `user` last ran on the base of this repository.

        Only what `is_trusted` to be the base's own code may add to it.
        """
        if not backend.RELOCATES:
            yield
            return
        entry = cache_folder() / "kept" / entry_name(str(self.repository), folder, user)
        with in_use(entry, may_grow=is_trusted):
            (entry / "files").mkdir(exist_ok=True)
            with suppress(FileExistsError):
                (entry / "seed").symlink_to(self.seed)
            self.seed = os.readlink(entry / "seed")
            is_layered = needs_writing and not is_trusted
            self.inside.append(Mount(entry / "files", f"{self.home}/{folder}", is_trusted, is_cache=is_layered))
            yield

    def shorten(self, seconds: int | None) -> None:
        """Gives what runs from now on less time than the suite allows."""
        if seconds:
            self.suite = replace(self.suite, timeout=min(self.suite.timeout, seconds))

    def put(self, name: str, data: bytes) -> None:
        """Writes a file to the exchange folder."""
        path = self.folder / "exchange" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(data)

    def get(self, name: str) -> bytes | None:
        """A regular file from the exchange folder, or None if there is none or it is too large."""
        path = self.folder / "exchange" / name
        try:
            status = path.lstat()
            is_plain = stat.S_ISREG(status.st_mode) and path.resolve() == path
            if is_plain and status.st_size <= limits.REPORT_BYTES:
                return path.read_bytes()
        except OSError:
            return None
        return None

    def tail(self, name: str, start: int) -> bytes:
        """What a running command has added to a file of the exchange folder. It may have put anything there."""
        with suppress(OSError):
            descriptor = os.open(self.folder / "exchange" / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                return os.pread(descriptor, limits.TEXT_BYTES, start)
            finally:
                os.close(descriptor)
        return b""

    def run(
        self,
        command: list[str],
        env: Mapping[str, str],
        *,
        cwd: str | None = None,
        network: bool = False,
        stdin: bytes = b"",
    ) -> Finished:
        """With `network`, the ports of this machine that `env` names are opened, so it must be the user's own."""
        host_ports = frozenset[int]()
        if network:
            host_ports = frozenset({*self.limits.host_ports, *own_ports(env)})
        temporary = _seen_at(self.folder / "tmp", "/tmp")
        mounts = (
            Mount(self.folder / "tmp", temporary, writable=True),
            Mount(self.folder / "tmp", _seen_at(self.folder / "tmp", "/var/tmp"), writable=True),
            Mount(self.folder / "home", self.home, writable=True),
            Mount(self.folder / "exchange", self.exchange, writable=True),
            *(Mount(folder, self.probe(language)) for language, folder in self.probes.items()),
            *self.outside,
            Mount(self.tree, self.root, writable=True),
            *self.inside,
        )
        variables = {"PATH": os.pathsep.join(self.search), "HOME": self.home, "TMPDIR": temporary, "LANG": "C.UTF-8"}
        variables |= {"USER": "telos", "LOGNAME": "telos", **self.suite.env, **env}
        if cwd is None:
            cwd = self.suite.cwd
        folder = os.path.normpath(os.path.join(self.root, cwd))
        confinement = Confinement(
            mounts, self.private, folder, variables, network,
            self.suite.timeout, self.limits.memory_mb, self.limits.processes, host_ports, self.observer,
        )  # fmt: skip
        return execute(command, confinement, self.folder / "control", stdin, self.cancelled)


def _copy(source: Path, target: Path) -> None:
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)
