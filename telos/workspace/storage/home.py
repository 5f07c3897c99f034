"""Where telos keeps things outside a repository, and how it writes them so that a crash loses nothing."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def keys_folder() -> Path:
    if home := os.environ.get("TELOS_HOME"):
        return Path(home).resolve()
    from platformdirs import user_data_path

    return user_data_path("telos").resolve()


def cache_folder() -> Path:
    if os.environ.get("TELOS_HOME"):
        return keys_folder() / "cache"
    from platformdirs import user_cache_path

    return user_cache_path("telos").resolve()


def write_whole(path: Path, data: bytes) -> None:
    """Writes aside, then renames. Only the user can read the file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, aside = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.replace(aside, path)
    except OSError:
        os.unlink(aside)
        raise


@contextmanager
def locked(path: Path, *, wait: bool = True, shared: bool = False) -> Iterator[int]:
    """Holds a lock that the kernel lets go of when this process ends. Without `wait`, raises BlockingIOError."""
    flags = os.O_RDWR | os.O_CREAT
    if path.is_dir():
        flags = os.O_RDONLY
    operation = fcntl.LOCK_EX
    if shared:
        operation = fcntl.LOCK_SH
    if not wait:
        operation |= fcntl.LOCK_NB
    descriptor = os.open(path, flags, 0o600)
    try:
        fcntl.flock(descriptor, operation)
        yield descriptor
    finally:
        os.close(descriptor)


def remove(folder: Path) -> None:
    """Removes a folder even where a test has taken away the permission to."""
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):
        with suppress(OSError):
            folder.chmod(0o700)
        for parent, children, _ in os.walk(folder):
            for child in (Path(parent, name) for name in children):
                with suppress(OSError):
                    if not child.is_symlink():
                        child.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def scratch() -> Iterator[Path]:
    """A private folder for one command. What killed commands left behind is cleared on the way."""
    prefix = f"telos-{os.getuid()}-"
    for old in Path(tempfile.gettempdir()).glob(prefix + "*/in-use"):
        with suppress(OSError), locked(old.parent, wait=False):
            remove(old.parent)
    folder = Path(tempfile.mkdtemp(prefix=prefix)).resolve()
    with locked(folder):
        try:
            (folder / "in-use").touch()
            yield folder
        finally:
            remove(folder)


def copy_whole(source: Path, target: Path) -> None:
    """The copy keeps times and hard links. Half of one is of no use, so a failure leaves none."""
    if subprocess.run(["cp", "-a", source, target], capture_output=True).returncode:
        remove(target)
