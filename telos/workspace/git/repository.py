"""The only module that starts git. It keeps the user's hooks, signing, pager and variables out of the way."""

import os
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from telos.gate.codes import Code
from telos.gate.errors import Invalid, Unavailable

_KEPT = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH", "GIT_CEILING_DIRECTORIES")
_VARIABLES = {
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_GRAFT_FILE": os.devnull + "/none",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LFS_SKIP_DOWNLOAD_ERRORS": "1",
    "GIT_AUTHOR_NAME": "telos",
    "GIT_AUTHOR_EMAIL": "telos@localhost",
    "GIT_COMMITTER_NAME": "telos",
    "GIT_COMMITTER_EMAIL": "telos@localhost",
    "LC_ALL": "C",
}
_SETTINGS = [
    word
    for setting in (
        f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "core.splitIndex=false", "core.untrackedCache=false",
        "core.ignoreStat=false", "core.trustctime=true", "core.checkStat=default", "core.safecrlf=false",
        "commit.gpgSign=false", "log.showSignature=false", "gc.auto=0", "submodule.recurse=false",
    )
    for word in ("-c", setting)
]  # fmt: skip


def _environment(extra: Mapping[str, str]) -> dict[str, str]:
    own = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name in _KEPT}
    return own | _VARIABLES | dict(extra)


def _call(
    cwd: Path, args: tuple[str, ...], stdin: bytes, env: Mapping[str, str]
) -> "subprocess.CompletedProcess[bytes]":
    try:
        return subprocess.run(
            ["git", "--no-pager", *_SETTINGS, *args], cwd=cwd, env=_environment(env), input=stdin, capture_output=True
        )
    except FileNotFoundError:
        raise Unavailable(Code.HISTORY_UNAVAILABLE, "git was not found", "install git 2.38 or later") from None


@dataclass(frozen=True)
class Git:
    """A repository. With an `overlay`, new objects go to that folder and the repository's own store stays as it is."""

    root: Path
    git_dir: Path
    common_dir: Path
    overlay: Path | None = None
    # A file that gives commits other parents, for a bundle, which has no history.
    grafts: Path | None = None

    @staticmethod
    def discover(start: Path) -> "Git":
        args = ("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
        result = _call(start, args, b"", {})
        if result.returncode:
            cause = result.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
            remedy = "do as git says"
            if "not a git repository" in cause:
                remedy = "run telos inside a git checkout"
            raise Invalid(Code.NOT_A_REPOSITORY, str(start), [cause], remedy)
        return Git(*(Path(line) for line in os.fsdecode(result.stdout).splitlines()))

    @staticmethod
    def create(folder: Path, *, is_sha256: bool = False) -> "Git":
        form = "--object-format=sha1"
        if is_sha256:
            form = "--object-format=sha256"
        _call(folder, ("init", "--quiet", "--initial-branch=main", "--template=", form), b"", {})
        return Git.discover(folder)

    def writing_to(self, overlay: Path | None) -> "Git":
        if overlay:
            (overlay / "pack").mkdir(parents=True, exist_ok=True)
        return replace(self, overlay=overlay)

    def reading_variables(self, objects: Path) -> dict[str, str]:
        """Variables under which git writes to `objects` and reads from all of our stores."""
        stores = [store for store in (self.overlay, self.common_dir / "objects") if store and store != objects]
        quoted = ('"' + str(store).replace("\\", "\\\\").replace('"', '\\"') + '"' for store in stores)
        return {"GIT_OBJECT_DIRECTORY": str(objects), "GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(quoted)}

    @property
    def _variables(self) -> dict[str, str]:
        own = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.root)}
        if self.grafts:
            own["GIT_GRAFT_FILE"] = str(self.grafts)
        if self.overlay:
            own |= self.reading_variables(self.overlay)
        return own

    def attempt(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> "subprocess.CompletedProcess[bytes]":
        variables = self._variables | dict(env or {})
        return _call(Path(variables["GIT_WORK_TREE"]), args, stdin, variables)

    def run(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, allowed: tuple[int, ...] = (0,)
    ) -> bytes:
        """What git prints. An exit status that is not `allowed` raises `Unavailable`."""
        result = self.attempt(*args, stdin=stdin, env=env)
        if result.returncode not in allowed:
            cause = result.stderr.decode(errors="replace").strip()[-1000:]
            raise Unavailable(
                Code.HISTORY_UNAVAILABLE, f"git failed: {cause}", "mend what git reports, then run this again"
            )
        return result.stdout

    def line(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.run(*args, stdin=stdin, env=env)).strip()

    def maybe(self, *args: str) -> str | None:
        """What git prints, or None where it fails."""
        result = self.attempt(*args)
        if result.returncode:
            return None
        return os.fsdecode(result.stdout).strip()

    @contextmanager
    def stream(self, *args: str, stdin: IO[bytes]) -> Iterator[IO[bytes]]:
        """Git's output as it comes, for what is too large to hold."""
        command = ["git", *_SETTINGS, *args]
        env = _environment(self._variables)
        with subprocess.Popen(command, cwd=self.root, env=env, stdin=stdin, stdout=subprocess.PIPE) as process:
            assert process.stdout
            yield process.stdout

    def dialogue(self, *args: str) -> "Dialogue":
        return Dialogue(["git", *_SETTINGS, *args], self.root, _environment(self._variables))


@dataclass
class Dialogue:
    """A long-lived git process that answers one request at a time. It starts on first use."""

    command: list[str]
    cwd: Path
    env: dict[str, str]
    process: "subprocess.Popen[bytes] | None" = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def ask(self, request: bytes) -> Iterator[IO[bytes]]:
        with self.lock:
            if self.process is None:
                pipe = subprocess.PIPE
                self.process = subprocess.Popen(
                    self.command, cwd=self.cwd, env=self.env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
                )
            assert self.process.stdin and self.process.stdout
            self.process.stdin.write(request)
            self.process.stdin.flush()
            yield self.process.stdout

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None


def names(output: bytes) -> list[str]:
    """The fields of git's `-z` output."""
    return os.fsdecode(output).split("\0")[:-1]
