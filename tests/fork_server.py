"""Runs the `telos` command in a fork of a process that has already imported it, which saves a third of a second.

The command has its own session, folder, variables and pipes, and ends as it would if it had been started afresh.
"""

import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile
from functools import cache

from telos.workspace.threads import together

SECONDS = 300
# What the server imports. A command imports the rest itself, such as a vendor's library.
_PACKAGES = ("telos.cli.commands", "telos.languages")
_LEFT_OUT = ("mcp", "probe")
_MODULES = ("telos.cli.main", "jsonschema", "nacl.signing", "pathspec", "psutil", "tomli_w", "tree_sitter")


def run(command, cwd, env):
    """The exit status, and what the command printed on each of its two streams."""
    pipes = [os.pipe() for _ in ("status", "stdout", "stderr")]
    with tempfile.TemporaryFile("w+") as request:
        json.dump([command, str(cwd), env], request)
        request.seek(0)
        socket.send_fds(_server(), [b"+"], [request.fileno(), *(writing for _, writing in pipes)])
    for _, writing in pipes:
        os.close(writing)
    with open(pipes[0][0]) as ended, open(pipes[1][0]) as out, open(pipes[2][0]) as err:
        status, stdout, stderr = together([ended.read, out.read, err.read])
    assert status, f"the command did not end within {SECONDS} s\n{stdout}{stderr}"
    return int(status), stdout, stderr


@cache
def _server():
    """The socket of this process's server, which ends when the socket closes."""
    ours, theirs = socket.socketpair()
    env = {name: value for name, value in os.environ.items() if name == "LANG"}
    command = [sys.executable, "-P", __file__]
    with theirs:
        subprocess.run(command, stdin=theirs, stdout=subprocess.DEVNULL, env=env, start_new_session=True, check=True)
    return ours


def _import_all(name):
    module = importlib.import_module(name)
    for inner in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if inner.name not in _LEFT_OUT:
            _import_all(f"{name}.{inner.name}")


def _wait_for_request():
    """Returns only in a fork, with the descriptors of one request."""
    client = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(client, 1, 4)[1]:
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            client.close()
            return descriptors
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


def _report_end(child, status):
    def give_up(*_):
        os.killpg(child, signal.SIGKILL)
        os._exit(1)

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(SECONDS)
    os.write(status, b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os._exit(0)


def _become_command(request, status, stdout, stderr):
    if child := os.fork():
        _report_end(child, status)
    os.setsid()
    with open(request) as file:
        sys.argv[:], cwd, env = json.load(file)
    for number, descriptor in enumerate((os.open(os.devnull, os.O_RDWR), stdout, stderr)):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.close(status)
    os.chdir(cwd)
    os.environ.update(env)


def _serve():
    gc.disable()
    for name in _PACKAGES:
        _import_all(name)
    for name in _MODULES:
        importlib.import_module(name)
    gc.freeze()
    gc.enable()
    # The client waits for this process, so it learns of a failed import. The fork stays as the server.
    if os.fork():
        os._exit(0)
    _become_command(*_wait_for_request())
    sys.modules["telos.cli.main"].main()


if __name__ == "__main__":
    _serve()
