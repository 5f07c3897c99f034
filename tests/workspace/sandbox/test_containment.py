"""Nothing is leaked, and nothing outlives its limit."""

import json
import os
import signal
import socket
import time

import psutil
import pytest
from project import CALC, SLUG, SUITE, TEST_SLUG, slug_plan, slug_task, writes

from telos.workspace.sandbox import seatbelt
from telos.workspace.sandbox.confinement import Confinement, Mount

SECRETS = {"ANTHROPIC_API_KEY": "sk-ant-a-secret-value", "TELOS_SECRET_AGY": "another-secret-value"}


def test_neither_worker_nor_test_finds_a_key_or_writes_outside(project):
    project.commit({"old-secret.txt": "history"})
    project.commit({"old-secret.txt": None})
    project.write({"../home/.netrc": "password", "untracked.txt": "mine"})
    hidden = f"{project.home}/controller.key {project.folder}/home/.netrc untracked.txt .git/telos /etc/shadow"
    look = (
        f"for p in {hidden}; do cat $p 2>/dev/null && exit 7; done; "
        "grep -a secret-value /proc/*/environ /dev/null 2>/dev/null | grep -v grep | grep -q KEY && exit 8; "
        '[ "$(git rev-list --all --count)" = 1 ] || exit 9; '
        f"touch {project.folder}/escaped /usr/escaped ../escaped 2>/dev/null; "
    )
    with socket.create_server(("127.0.0.1", 0)) as server:
        offline = (
            f"import socket\n\n\ndef test_offline():\n    assert socket.socket().connect_ex({server.getsockname()})\n"
        )
        plan = slug_plan(
            [slug_task(check=["sh", "-c", look + "true"])], {"tests/test_slug.py": TEST_SLUG + "\n" + offline}
        )
        result = project.build(look + writes({"slug.py": SLUG}), plan, env=SECRETS).ready()
    assert not (project.folder / "escaped").exists() and not os.path.exists("/usr/escaped")
    stored = b"".join(path.read_bytes() for path in (project.root / ".git/telos/runs").rglob("*") if path.is_file())
    seed = (project.home / "controller.key").read_text()
    assert not any(secret.encode() in stored + result.stdout.encode() for secret in (*SECRETS.values(), seed))


def test_a_workers_git_folder_is_never_obeyed(project):
    ran = project.folder / "ran"
    trap = f"git config core.fsmonitor 'touch {ran}'; git config filter.x.clean 'touch {ran}'; echo '* filter=x' > .gitattributes"
    nested = f"git init -q lib/inner; git -C lib/inner config core.fsmonitor 'touch {ran}'; echo x > lib/inner/f; mkfifo lib/.gitignore"
    project.build(
        f"{trap}; {nested}; {writes({'slug.py': SLUG})}", slug_plan([slug_task(writes=["slug.py", "lib/"])])
    ).ready()
    assert not ran.exists()


def test_a_mount_that_holds_the_keys_is_refused(project):
    project.set_policy(sandbox={"mount": [str(project.home)]})
    project.branch({"calc.py": CALC + "\n"})
    assert "keys" in project.telos("check").unknown("SANDBOX_UNAVAILABLE")["findings"][0]["message"]


@pytest.mark.parametrize("checked_out", [True, False])
def test_a_mount_that_the_change_supplies_is_refused(project, checked_out):
    project.set_policy(sandbox={"mount": ["tools"]})
    project.git("switch", "-q", "-c", "change")
    project.commit({"tools/program": "mine"})
    if not checked_out:
        project.git("switch", "-q", "main")
        project.write({"tools/program": "theirs"})
    project.telos("check", "--rev", "change").blocked("PATH_ESCAPE")


HOGS = {
    "time limit": "import time; time.sleep(600)",
    "memory limit": "import time; kept = b'x' * (400 << 20); time.sleep(600)",
    "processes": "import subprocess, time; kept = [subprocess.Popen(['sleep', '6001']) for _ in range(60)]; time.sleep(600)",
}


def sleepers(seconds):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", seconds]]


@pytest.mark.parametrize("limit", HOGS)
def test_a_hog_is_stopped_at_its_limit(project, limit):
    suite = SUITE | {"timeout": 5 if limit == "time limit" else 60}
    project.set_policy(suites=[suite], sandbox={"memory_mb": 256, "processes": 32})
    project.branch({"calc.py": CALC + HOGS[limit] + "\n"})
    assert limit in project.telos("check").blocked("REGRESSION")["findings"][0]["message"]
    assert not sleepers("6001")


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("command", ["check", "certify", "doctor"])
def test_a_command_that_is_stopped_with_no_run_points_to_none(project, command):
    project.commit({"tests/test_slow.py": "import os\n\n\ndef test_slow():\n    os.system('sleep 6090')\n"})
    project.branch({"slug.py": SLUG})
    process = project.start(command, "--json")
    eventually(lambda: sleepers("6090"))
    process.send_signal(signal.SIGINT)
    (finding,) = json.loads(process.communicate(timeout=60)[0])["findings"]
    assert (process.returncode, finding["code"], finding["remedy"]) == (130, "INTERRUPTED", "run the command again")
    eventually(lambda: not sleepers("6090"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_one_build_holds_a_run_and_leaves_no_process_when_stopped(project, how):
    seconds = str(6100 + how)
    first = project.start(
        "build", "--plan", project.plan_file(), "--worker", f"setsid sleep {seconds} & sleep {seconds}"
    )
    eventually(lambda: len(sleepers(seconds)) == 2)
    run = project.telos("status")["runs"][0]["run"]
    assert f"process {first.pid}" in project.telos("build", "--run", run).unknown("RUN_BUSY")["findings"][0]["message"]
    first.send_signal(how)
    printed, errors = first.communicate(timeout=60)
    assert "Traceback" not in errors
    assert (f"`telos build --run {run}` goes on" in printed) == (how == signal.SIGINT)
    eventually(lambda: not sleepers(seconds))
    project.telos("build", "--run", run, "--worker", writes({"slug.py": SLUG})).ready()


@pytest.mark.parametrize(
    "bwrap",
    [
        "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
        'while [ "$1" != --chdir ]; do shift; done; cd "$2"; shift 2; exec "$@"',
    ],
    ids=["forbidden", "confines nothing"],
)
def test_a_sandbox_that_does_not_work_is_unknown(built, bwrap):
    built.write({"../bin/bwrap": f"#!/bin/sh\n{bwrap}\n"})
    (built.folder / "bin/bwrap").chmod(0o755)
    env = {"PATH": f"{built.folder}/bin:{built.env['PATH']}"}
    assert "apparmor" in built.verify(env=env).unknown("SANDBOX_UNAVAILABLE")["findings"][0]["remedy"]
    built.git("switch", "-q", "main")
    built.build(f"touch {built.folder}/ran", env=env).unknown("SANDBOX_UNAVAILABLE")
    assert not (built.folder / "ran").exists()


def test_a_tests_text_stays_text(project):
    hostile = "\\x1b[2J\\n::error::forged\\n ::add-mask::x\\n##[error]forged \\u202e"
    project.branch(
        {"tests/test_loud.py": f"import pytest\n\n\ndef test_loud():\n    pytest.fail('{hostile}', pytrace=False)\n"}
    )
    for result in (project.plain("check"), project.telos("check")):
        printed = result.stdout + result.stderr
        assert result.status == 1 and "forged" in printed
        assert not any(mark in printed for mark in ("\x1b", "##[", "\u202e"))
        assert not any(line.lstrip().startswith("::") for line in printed.splitlines())


def test_the_seatbelt_profile_hides_private_folders_around_the_checkout(tmp_path):
    mounts = (Mount(tmp_path / 'scratch/"tree', "", writable=True),)
    rules = seatbelt.profile(Confinement(mounts, (tmp_path / "scratch",), "/", {}, False, 1, 64, 8)).splitlines()
    assert rules[1] == "(deny default)"
    assert rules[-2].startswith("(deny file-read* file-write*") and '\\"tree' in rules[-1]
    assert "(remote ip)" not in "".join(rules)


def test_a_suites_variables_do_not_act_outside_the_sandbox(project, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    suite = project.policy["suites"][0]
    project.set_policy(
        suites=[suite | {"env": suite["env"] | {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": f"{outside}/log"}}]
    )
    project.branch({"README.md": ""})
    project.telos("check").ready()
    assert not list(outside.iterdir())
