"""A program that lays a throwaway layer over some folders, and then starts bubblewrap.

Usage: overlay.py EMPTY_FOLDER MEGABYTES bwrap ARGUMENTS...

Each `--layered SOURCE TARGET` among the arguments becomes a writable mount of the layer, or a read-only mount of the
source where the kernel allows no layer. `--cached` is the same with a layer on disk, or else an empty folder.
bubblewrap has such options only from 0.10, which many systems lack.
"""

import ctypes
import os
import signal
import sys

_CLONE_NEWNS = 0x20000
_CLONE_NEWUSER = 0x10000000
_libc = ctypes.CDLL(None)


def has_own_memory_disk(folder: str, megabytes: str) -> bool:
    """Mounts one at `folder`, in a new namespace that ends with the command."""
    user = os.geteuid()
    group = os.getegid()
    if _libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS):
        return False
    for name, content in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(content)
    return mount("tmpfs", folder, f"size={megabytes}m")


def mount(kind: str, folder: str, options: str) -> bool:
    return not _libc.mount(kind.encode(), os.fsencode(folder), kind.encode(), ctypes.c_ulong(0), options.encode())


def lay_over(source: str, folder: str) -> bool:
    """Mounts the source with its layer at `merged` in the folder."""
    os.chdir(folder)
    # Nothing here is kept, so `volatile` spares the wait for the disk. Such a mount needs a new work folder each time.
    work = f"work-{os.urandom(8).hex()}"
    for name in ("upper", work):
        os.makedirs(name, exist_ok=True)
    # The options are given short names, since a path may hold the commas and colons that separate them.
    if not os.path.lexists("lower"):
        os.symlink(source, "lower")
    return mount("overlay", "merged", f"lowerdir=lower,upperdir=upper,workdir={work},userxattr,volatile")


def mounting(option: str, source: str, folder: str, has_layers: bool) -> list[str]:
    """bubblewrap's option and source for one of ours."""
    if has_layers or option == "--cached":
        os.makedirs(f"{folder}/merged", exist_ok=True)
    if (has_layers and lay_over(source, folder)) or option == "--cached":
        return ["--bind", f"{folder}/merged"]
    return ["--ro-bind", source]


def can_unshare(folder: str) -> bool:
    """AppArmor can allow the namespace and then refuse its map, which leaves no way back, so a child tries first."""
    child = os.fork()
    if not child:
        try:
            os._exit(not has_own_memory_disk(folder, "1"))
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def main(folder: str, megabytes: str, *line: str) -> None:
    has_layers = can_unshare(folder) and has_own_memory_disk(folder, megabytes)
    words = list(line)
    for index in range(words.index("--chdir")):
        option, source = words[index : index + 2]
        if option == "--layered":
            words[index : index + 2] = mounting(option, source, f"{folder}/{index}", has_layers)
        elif option == "--cached":
            on_disk = f"{folder}-{os.path.basename(os.path.dirname(source))}"
            words[index : index + 2] = mounting(option, source, on_disk, has_layers)
    # Python ignores these signals, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(words[0], words, {})


if __name__ == "__main__":
    main(*sys.argv[1:])
