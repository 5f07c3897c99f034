"""Proves that the sandbox runs a command and confines it, before anything untrusted goes in."""

import os
import threading
from pathlib import Path

from .confinement import Confinement, Mount
from .execute import backend, execute, unavailable

_SCRIPT = """\
echo written > mine || exit 9
cat "$1" 2>/dev/null
(echo changed > "$1") 2>/dev/null
(echo changed > "$2/file") 2>/dev/null
if [ -r /proc/self/status ]; then
  [ "$(readlink /proc/self/ns/net)" = "$3" ] && echo shares the network
  while read -r name value; do
    [ "$name" = CapEff: ] && [ "$value" != 0000000000000000 ] && echo has capabilities
  done < /proc/self/status
fi
exit 0
"""


def self_test(scratch: Path, *, network: bool = False) -> None:
    """With `network` it tries the sandbox of a `setup` or a worker, which must not share the machine's either."""
    work = scratch / "work"
    shown = scratch / "shown"
    secret = scratch / "secret"
    for folder in (work, shown):
        folder.mkdir(parents=True)
    secret.write_text("can read files outside\n")
    (shown / "file").write_text("")
    mounts = (Mount(work, str(work), writable=True), Mount(shown, str(shown)))
    confinement = Confinement(
        mounts, (), str(work), {"PATH": "/usr/bin:/bin"}, network, seconds=30, memory_mb=256, processes=16
    )
    namespace = ""
    if backend.RELOCATES and os.path.exists("/proc/self/ns/net"):
        namespace = os.readlink("/proc/self/ns/net")
    command = ["/bin/sh", "-c", _SCRIPT, "sh", str(secret), str(shown), namespace]
    finished = execute(command, confinement, scratch, b"", threading.Event())
    if finished.status or not (work / "mine").exists():
        raise unavailable(finished.output.strip() or f"it ended with status {finished.status} and ran nothing")
    if finished.output.strip():
        raise unavailable(f"a command in it {finished.output.strip().splitlines()[0]}")
    if (shown / "file").read_text() or "changed" in secret.read_text():
        raise unavailable("a command in it can write outside its folder")
