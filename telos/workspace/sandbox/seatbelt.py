"""The macOS backend. Seatbelt filters access and cannot move a folder, so everything stays at its own path."""

import json
import subprocess
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from .confinement import Confinement, program_path, running

RELOCATES = False
REMEDY = "telos needs /usr/bin/sandbox-exec, and cannot run inside another sandbox; or run it in a Linux machine"
SYSTEM = (
    "/usr", "/bin", "/sbin", "/System", "/Library/Developer", "/Library/Frameworks", "/Library/Apple",
    "/Applications/Xcode.app", "/opt/homebrew", "/private/etc", "/private/var/db/dyld", "/private/var/db/timezone",
    "/private/var/select",
)  # fmt: skip

_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/urandom") (literal "/dev/random") (literal "/dev/zero"))
(allow file-read* file-write-data (literal "/dev/null") (subpath "/dev/fd"))
"""
_LOOPBACK = """\
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"""
_NETWORK = """\
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(deny network-outbound (remote ip "localhost:*"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd"))
"""


def profile(confinement: Confinement) -> str:
    """Later rules win, so the private folders are denied before the mounts that may lie inside them."""

    def rule(verdict: str, path: Path | str) -> str:
        return f"({verdict} (subpath {json.dumps(str(path), ensure_ascii=False)}))\n"

    outer = [m for m in confinement.mounts if any(m.source in path.parents for path in confinement.private)]
    rules = [rule("allow file-read*", path) for path in (*SYSTEM, *(str(m.source) for m in outer))]
    rules += [rule("deny file-read* file-write*", path) for path in confinement.private]
    for mount in confinement.mounts:
        if mount in outer:
            continue
        if mount.writable:
            rules.append(rule("allow file-read* file-write* network-bind network-outbound", mount.source))
        else:
            rules.append(rule("allow file-read*", mount.source))
    return _BASE + _network_rules(confinement) + "".join(rules)


def _network_rules(confinement: Confinement) -> str:
    if not confinement.network:
        return _LOOPBACK
    allowed = [f'(allow network-outbound (remote ip "localhost:{port}"))\n' for port in sorted(confinement.host_ports)]
    return _NETWORK + "".join(allowed)


def start(
    command: list[str], confinement: Confinement, scratch: Path, stdin: IO[bytes], output: IO[bytes]
) -> AbstractContextManager[subprocess.Popen[bytes]]:
    (scratch / "profile.sb").write_text(profile(confinement))
    enter = ["/bin/sh", "-c", 'cd "$0" && exec "$@"', confinement.cwd]
    line = [program_path("/usr/bin/sandbox-exec"), "-f", str(scratch / "profile.sb"), *enter, *command]
    return running(line, confinement.env, stdin, output)
