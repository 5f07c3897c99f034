"""A program that makes sockets in another process's network namespace, and hands them to telos on standard input.

Usage: make_sockets.py PID FAMILY,TYPE,PROTOCOL...

Only a process with one thread can enter a user namespace, so telos cannot do this itself. It runs before every command,
so it imports the bare `_socket` and `_ctypes`, which load in a fraction of the time that their wrappers take.
"""

import _ctypes
import _socket
import fcntl
import posix
import sys

_NS_GET_USERNS = 0xB701


def enter(namespace: int) -> None:
    setns = _ctypes.dlsym(_ctypes.dlopen(None), "setns")  # type: ignore[attr-defined,arg-type,unused-ignore]
    if _ctypes.call_function(setns, (namespace, 0)):  # type: ignore[attr-defined,unused-ignore]
        sys.exit("its network namespace cannot be entered")


def main(pid: str, *kinds: str) -> None:
    network = posix.open(f"/proc/{pid}/ns/net", posix.O_RDONLY)
    enter(fcntl.ioctl(network, _NS_GET_USERNS))
    enter(network)
    telos = _socket.socket(fileno=0)
    for kind in kinds:
        try:
            made = _socket.socket(*map(int, kind.split(",")))
        except OSError:
            # The kernel lacks this kind, which telos learns from a message with no socket.
            telos.send(b"-")
            continue
        descriptor = made.fileno().to_bytes(4, sys.byteorder)
        telos.sendmsg([b"+"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])


if __name__ == "__main__":
    main(*sys.argv[1:])
