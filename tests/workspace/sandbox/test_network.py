"""What a setup, a worker and a test find on the network. Every listener here is the test's own."""

import json
import select
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from project import CALC, SLUG, SUITE, writes

import telos
from telos.workspace.sandbox import network, ports, seatbelt
from telos.workspace.sandbox.confinement import Confinement
from telos.workspace.sandbox.execute import execute

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these use Linux's namespaces")

PYTHON = "/usr/bin/python3"


class Listener:
    """Tells whether anything connected, without answering."""

    def __init__(self, address="127.0.0.1", family=socket.AF_INET):
        self.socket = socket.create_server((address, 0), family=family)
        self.port = self.socket.getsockname()[1]
        # It waits a moment for an answer, so that the relay has the time to connect.
        self.knock = (
            f'{PYTHON} -c \'import socket; s = socket.create_connection(("localhost", {self.port})); '
            "s.settimeout(0.3); s.recv(1)' 2>/dev/null || true"
        )

    @property
    def was_reached(self):
        return bool(select.select([self.socket], [], [], 0)[0])


def sandboxed(program, folder, *, has_network, host_ports=()):
    jail = Confinement((), (), "/", {"PATH": "/usr/bin:/bin"}, has_network, 30, 512, 64, frozenset(host_ports))
    finished = execute([PYTHON, "-c", program], jail, folder, b"", threading.Event())
    assert finished.status == 0, finished.output
    return finished.output


def test_a_worker_and_a_setup_reach_only_the_ports_that_the_user_names(project):
    closed, suites_own, by_policy, by_option, by_variable = (Listener() for _ in range(5))
    knocks = "; ".join(each.knock for each in (closed, suites_own, by_policy, by_option))
    env = SUITE["env"] | {"PIP_INDEX_URL": f"http://localhost:{suites_own.port}"}
    setup = f"{closed.knock}; {suites_own.knock}; {by_variable.knock}"
    project.set_policy(suites=[SUITE | {"setup": setup, "env": env}], sandbox={"host_ports": [by_policy.port]})
    proxy = {"HTTPS_PROXY": f"127.0.0.1:{by_variable.port}"}
    project.build(f"{knocks}; {writes({'slug.py': SLUG})}", None, "--host-port", by_option.port, env=proxy).ready()
    assert not closed.was_reached and not suites_own.was_reached
    assert by_policy.was_reached and by_option.was_reached and by_variable.was_reached


def test_tests_reach_no_named_port_and_a_wrong_port_is_a_wrong_usage(project):
    named = Listener()
    project.set_policy(suites=[{"runner": "command", "command": ["sh", "-c", named.knock]}])
    project.branch({"calc.py": CALC + "\n"})
    project.telos("check", "--host-port", named.port)
    assert not named.was_reached
    assert telos.check(project.root, host_ports=[70_000]).merge_status == "error"


def test_an_abstract_socket_is_out_of_reach(tmp_path):
    name = f"\0{tmp_path}"
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as control:
        server.bind(name)
        server.listen()
        assert control.connect_ex(name) == 0
        program = f"import socket; print(socket.socket(socket.AF_UNIX).connect_ex({name!r}))"
        assert int(sandboxed(program, tmp_path, has_network=True)) != 0


def test_a_worker_can_serve_itself_on_a_port_that_the_machine_uses(tmp_path):
    machines = Listener()
    program = (
        f"import socket; server = socket.create_server(('127.0.0.1', {machines.port}))\n"
        "socket.create_connection(server.getsockname()).send(b'own'); print(server.accept()[0].recv(3).decode())"
    )
    assert sandboxed(program, tmp_path, has_network=True) == "own\n"
    assert not machines.was_reached


def test_a_network_that_cannot_be_set_up_runs_nothing(tmp_path, monkeypatch):
    def refuse(route):
        raise OSError("refused")

    monkeypatch.setattr(network.netlink, "route_all_to_self", refuse)
    with pytest.raises(Exception, match="its network could not be set up: refused"):
        sandboxed("print('ran')", tmp_path, has_network=True)
    assert (tmp_path / "output").read_text() == ""


@pytest.mark.skipif(not shutil.which("ip"), reason="iproute2 is not installed")
@pytest.mark.parametrize("kernel", ["redirects", "cannot redirect"])
def test_other_machines_are_reached_and_no_address_of_this_one(tmp_path, kernel):
    script = Path(__file__).with_name("two_machines.py")
    command = ["unshare", "--user", "--map-root-user", "--net", sys.executable, script, tmp_path, kernel]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "other machine, usual port": True,
        "other machine, any port": kernel == "redirects",
        "loopback": False,
        "second loopback address": False,
        "unspecified address": False,
        "own address": False,
        "own second address": False,
        "own address, as IPv6": False,
        "own address, usual port": False,
        "named port": True,
        "named port, own address": True,
        "name look-up": True,
    }


def test_only_the_urls_of_this_machine_open_a_port(tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text("[global]\nindex-url = http://localhost:3141/a\n# proxy = http://localhost:1\n")
    monkeypatch.setattr(ports, "INSTALLER_SETTINGS", [tmp_path / "pip.conf"])
    variables = {
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:4000/v1",
        "GOPROXY": "https://localhost,http://127.0.0.1:3000|direct",
        "all_proxy": "socks5h://localhost",
        "HTTP_PROXY": "http://192.0.2.77:8786",
        "NO_PROXY": "localhost:2",
        "DASK_SCHEDULER_ADDRESS": "tcp://127.0.0.1:8787",
        "PIP_INDEX_URL": "http://localhost:port",
    }
    assert ports.own_ports(variables) == {3141, 4000, 443, 3000, 1080}


def test_the_seatbelt_profile_closes_this_machine_and_then_opens_the_named_ports():
    rules = seatbelt.profile(Confinement((), (), "/", {}, True, 1, 64, 8, frozenset({3128})))
    order = ["(allow network-outbound (remote ip) ", '(deny network-outbound (remote ip "localhost:*', "localhost:3128"]
    assert sorted(order, key=rules.index) == order


CARD = """
import errno, fcntl, socket, struct
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.connect(("198.51.100.1", 80))
assert not udp.getsockname()[0].startswith(("127.", "0."))
assert any(fcntl.ioctl(udp, 0x8927, struct.pack("256s", b"eth0"))[18:24])
assert socket.socket().connect_ex(("198.51.100.1", 80)) == errno.ENETUNREACH
print(*(line.split()[1] for line in open("/proc/self/status") if line.startswith(("CapEff", "CapPrm"))))
"""


def test_tests_have_a_card_that_leads_nowhere_and_no_capabilities(tmp_path):
    assert sandboxed(CARD, tmp_path, has_network=False).split() == ["0" * 16] * 2


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_node_sees_the_card(project):
    test = (
        "require('node:test')('card', () => require('node:assert').ok("
        "Object.values(require('node:os').networkInterfaces()).flat().some((a) => !a.internal && a.family === 'IPv4')));"
    )
    project.set_policy(suites=[{"runner": "node", "command": ["node", "--test"]}])
    project.branch({"card.test.js": test})
    project.telos("check").ready()
