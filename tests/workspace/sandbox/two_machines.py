"""Run in a new network namespace, which stands for this machine. Links it to a second, and prints what a worker reaches."""

import ctypes
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

from telos.workspace.sandbox import netlink, network
from telos.workspace.sandbox.confinement import Confinement
from telos.workspace.sandbox.execute import execute

OWN, SECOND, OTHER = "198.51.100.1", "198.51.100.3", "198.51.100.2"
TRIALS = {
    "other machine, usual port": (OTHER, 443),
    "other machine, any port": (OTHER, 8786),
    "loopback": ("127.0.0.1", 8786),
    "second loopback address": ("127.0.0.2", 8786),
    "unspecified address": ("0.0.0.0", 8786),
    "own address": (OWN, 8786),
    "own second address": (SECOND, 8786),
    "own address, as IPv6": (f"::ffff:{OWN}", 8786),
    "own address, usual port": (OWN, 443),
    "named port": ("localhost", 3128),
    "named port, own address": (OWN, 3128),
}
WORKER = f"""
import json, socket

def is_answered(address):
    try:
        with socket.create_connection(address, 5) as connection:
            connection.sendall(b"hello")
            connection.shutdown(socket.SHUT_WR)
            return connection.recv(9) == b"HELLO"
    except OSError:
        return False

found = dict((name, is_answered(address)) for name, address in {TRIALS!r}.items())
asker = socket.socket(type=socket.SOCK_DGRAM)
asker.settimeout(5)
asker.sendto(b"name", (open("/etc/resolv.conf").read().split()[1], 53))
print(json.dumps(found | {{"name look-up": asker.recv(9) == b"NAME"}}))
"""


def ip(*lines):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(lines), text=True, check=True)


def answer_connections(server):
    while True:
        with server.accept()[0] as connection:
            connection.sendall(connection.makefile("rb").read().upper())


def answer_a_look_up(server):
    question, asker = server.recvfrom(99)
    server.sendto(question.upper(), asker)


def refuse(*arguments):
    raise OSError("not supported")


def main(folder, kernel):
    libc = ctypes.CDLL(None)
    other = os.open("/proc/self/ns/net", os.O_RDONLY)
    ip("link set lo up")
    servers = [socket.create_server(("0.0.0.0", port)) for port in (443, 8786)]
    assert libc.unshare(0x40000000) == 0
    own = os.open("/proc/self/ns/net", os.O_RDONLY)
    ip(f"link add near type veth peer name far netns /proc/{os.getpid()}/fd/{other}", "link set lo up")
    ip(f"address add {OWN}/24 dev near", f"address add {SECOND}/24 dev near", "link set near up")
    assert libc.setns(other, 0) == 0
    ip(f"address add {OTHER}/24 dev far", "link set far up")
    assert libc.setns(own, 0) == 0
    servers += [socket.create_server(("0.0.0.0", port)) for port in (443, 8786, 3128)]
    for server in servers:
        threading.Thread(target=answer_connections, args=(server,), daemon=True).start()
    name_server = socket.socket(type=socket.SOCK_DGRAM)
    name_server.bind(("127.0.0.53", 53))
    threading.Thread(target=answer_a_look_up, args=(name_server,), daemon=True).start()
    network._name_servers = lambda: ["127.0.0.53"]
    if kernel == "cannot redirect":
        netlink.redirect_tcp = refuse
    jail = Confinement((), (), "/", {}, True, 30, 512, 64, frozenset({3128}))
    print(execute(["/usr/bin/python3", "-c", WORKER], jail, Path(folder), b"", threading.Event()).output)


main(*sys.argv[1:])
