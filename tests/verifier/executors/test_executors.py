"""Split suites and Dask workers, with real processes and the real sandbox."""

import os
import re
import socket
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
from cluster import Cluster, until
from msgspec.structs import replace
from project import CALC, FILES, SLUG, SUITE, TEST_SLUG, Project, slug_plan, slug_task

import telos
from telos.gate.errors import Unavailable
from telos.gate.policy import SandboxSettings
from telos.gate.testing.outcomes import WHOLE_RUN, Case, Report
from telos.languages.protocol import Job
from telos.languages.registry import runner_problems
from telos.merkle_dag.hashing import canonical
from telos.merkle_dag.plan import Suite
from telos.verifier.executors import cluster as dispatch
from telos.verifier.executors.addresses import is_safe
from telos.verifier.executors.messages import Hello, Pack, edition
from telos.verifier.executors.scheduler import Scheduler
from telos.verifier.executors.shards import merged, spread
from telos.verifier.harness import Harness
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git
from telos.workspace.threads import Background

PYTEST = Suite("pytest", tuple(SUITE["command"]), env=SUITE["env"], split=True)
UNITTEST = Suite("unittest", (sys.executable, "-m", "unittest"), split=True)
MIXED = {
    "test_broken.py": "import nowhere\n",
    "test_mixed.py": """\
import unittest

class Mixed(unittest.TestCase):
    def test_a(self): pass
    def test_b(self): self.fail("wrong")
    @unittest.skip("later")
    def test_c(self): pass
    def test_d(self): pass
    def test_e(self): pass
""",
}


def unit_tests(*bodies):
    methods = "".join(f"    def test_{n}(self): {body}\n" for n, body in enumerate(bodies))
    return {"test_it.py": f"import os, time, unittest\nclass It(unittest.TestCase):\n{methods}"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add(2)
        yield cluster


@pytest.fixture
def objects(tmp_path, monkeypatch):
    monkeypatch.setenv("TELOS_HOME", str(tmp_path / "home"))
    (tmp_path / "repo").mkdir()
    with closing(Objects(Git.create(tmp_path / "repo"))) as objects:
        yield objects


@pytest.fixture
def lab_for(objects, tmp_path_factory):
    """A lab whose trusted tree holds these files."""

    def lab_for(files, address=None, sandbox=None):
        items = {path: objects.write(data.encode() if isinstance(data, str) else data) for path, data in files.items()}
        scratch = tmp_path_factory.mktemp("scratch")
        return Harness(objects, scratch, sandbox or SandboxSettings(), objects.edited(None, items), address)

    return lab_for


def whole(harness, suite=UNITTEST):
    return harness.run(Job(suite), harness.trusted)


def outcomes(report):
    assert not report.fault, report
    return {test: case.outcome for test, case in report.cases.items()}


class Counted:
    """The local executor with a given number of slots. It keeps each job's report."""

    def __init__(self, harness, count):
        self.harness, self.count, self.reports = harness, count, {}

    def slots(self, tree):
        return self.count

    def run(self, job, tree):
        self.reports[job.shard] = self.harness.executor.run(job, tree)
        return self.reports[job.shard]

    def whole(self, suite):
        return spread(self, Job(suite), self.harness.trusted)


@pytest.mark.parametrize("suite", [PYTEST, UNITTEST], ids=["pytest", "unittest"])
def test_shards_add_up_to_one_run(lab_for, suite):
    executor = Counted(lab_for(MIXED), 3)
    split = executor.whole(suite)
    assert executor.reports.keys() == {(0, 3), (1, 3), (2, 3)}
    ran = [t for shard in executor.reports.values() for t, o in outcomes(shard).items() if o != "listed" and "::" in t]
    assert sorted(ran) == [f"test_mixed.py::Mixed::test_{letter}" for letter in "abcde"]
    one = executor.whole(replace(suite, split=False))
    assert (0, 1) in executor.reports and set(outcomes(one).values()) == {"passed", "failed", "marked"}
    assert replace(split, output="", seconds=0) == replace(one, output="", seconds=0)


@pytest.mark.parametrize("suite", [PYTEST, UNITTEST], ids=["pytest", "unittest"])
def test_a_shard_may_be_empty(lab_for, suite):
    executor = Counted(lab_for(unit_tests("pass")), 2)
    assert outcomes(executor.whole(suite)) == {"test_it.py::It::test_0": "passed"}
    assert (0, 1) not in executor.reports


@pytest.mark.parametrize(
    ("suite", "body", "fault"),
    [
        (UNITTEST, "os._exit(0)", "before all tests had run"),
        (PYTEST, "import _pytest.python; _pytest.python.Function.runtest = lambda item: None", "forged"),
    ],
    ids=["exit", "canary"],
)
def test_a_fault_in_one_shard_is_the_runs(lab_for, suite, body, fault):
    executor = Counted(lab_for(unit_tests("pass", body)), 2)
    report = executor.whole(suite)
    assert executor.reports[0, 2].works
    assert fault in report.fault and not report.cases


def test_shards_that_collect_different_tests_give_way_to_one_run(lab_for):
    source = unit_tests("pass")["test_it.py"] + "setattr(It, 'test_' + os.urandom(8).hex(), lambda self: None)\n"
    executor = Counted(lab_for({"test_it.py": source}), 2)
    assert executor.whole(UNITTEST) is executor.reports[0, 1]


@pytest.mark.parametrize(
    "shards",
    [
        [{"a": "listed"}, {"a": "listed"}],
        [{"a": "passed"}, {"a": "passed"}],
        [{"a": "passed"}, {"a": "failed"}],
        [{"a": "passed"}, {"a": "listed", WHOLE_RUN: "failed"}],
    ],
)
def test_what_does_not_add_up_is_not_merged(shards):
    assert merged([Report({test: Case(outcome) for test, outcome in shard.items()}) for shard in shards]) is None


def test_the_key_is_refused_where_it_cannot_work_and_changes_no_old_hash():
    (problem,) = runner_problems([PYTEST, UNITTEST, Suite("go", ("go", "test"), split=True)])
    assert "only pytest and unittest can be split, not go" in problem
    assert canonical(Suite("go", ("go",))) == b'{"command":["go"],"runner":"go"}'


@pytest.mark.parametrize(
    ("change", "status"),
    [({"slug.py": SLUG, "tests/test_slug.py": TEST_SLUG}, "ready"), ({"calc.py": CALC.replace("+", "-")}, "blocked")],
)
def test_the_verdict_equals_the_local_one(cluster, tmp_path, monkeypatch, change, status):
    # A regression is retried many times, which costs little under unittest.
    tests = {"test_calc.py": "import unittest, calc\nclass C(unittest.TestCase):\n    def test_add(self): self.assertEqual(calc.add(2, 3), 5)\n    def test_zero(self): self.assertEqual(calc.add(0, 0), 0)\n"}  # fmt: skip
    unit = {"runner": "unittest", "command": UNITTEST.command}
    files, suite = (FILES, SUITE) if status == "ready" else ({"calc.py": CALC} | tests, unit)
    project = Project.create(tmp_path, files, suites=[suite | {"split": True}])
    project.branch(change)
    monkeypatch.setenv("TELOS_HOME", str(project.home))
    before = [len(worker.log) for worker in cluster.workers[:2]]
    remote = telos.check(project.root, base="main", executor=cluster.address)
    # One worker may take both shards while the other lists the base's tests.
    logs = "".join(worker.log[start:] for worker, start in zip(cluster.workers, before, strict=False))
    tree = project.git("rev-parse", "HEAD^{tree}")
    assert [logs.count(f"running shard {n} of 2 on {tree}") for n in (1, 2)] == [1, 1]
    assert remote.merge_status == status
    assert remote == telos.check(project.root, base="main")


def test_no_key_reaches_a_worker_and_held_out_tests_stay_hidden(cluster, tmp_path):
    project = Project.create(tmp_path, {"calc.py": CALC}, suites=[{"runner": "unittest", "command": UNITTEST.command}])
    project.env |= {"TELOS_SECRET_AGY": os.urandom(16).hex(), "ONLY_THE_CONTROLLERS": os.urandom(16).hex()}
    shown = unit_tests("import slug; self.assertNotIn('ONLY_THE_CONTROLLERS', os.environ)")
    files = shown | {"test_more.py": shown["test_it.py"] + "# held out\n"}
    plan = slug_plan([slug_task(tests=["test_it.py"], held_out=["test_more.py"])], files)
    agent = f"test ! -e test_more.py && test ! -e {cluster.folder} && echo > slug.py"
    project.git("switch", "-q", project.build(agent, plan, "--executor", cluster.address).ready()["branch"])
    project.commit({"README": "more\n"})
    for command in ("certify", "verify"):
        before = sum(worker.log.count("running shard") for worker in cluster.workers)
        project.telos(command, "--base", "main", "--executor", cluster.address).ready()
        assert sum(worker.log.count("running shard") for worker in cluster.workers) > before

    held = b"".join(path.read_bytes() for path in cluster.folder.rglob("*") if path.is_file())
    for worker in cluster.workers[:2]:
        held += repr(psutil.Process(worker.process.pid).environ()).encode()
        for store in worker.folder.glob("tmp/telos-*/*/.git"):
            held += subprocess.check_output(["git", "--git-dir", store, "cat-file", "--batch", "--batch-all-objects"])
    assert CALC.encode() in held and b"\nauthor Ana" not in held
    key = (project.home / "controller.key").read_text()
    for secret in (key, project.env["TELOS_SECRET_AGY"], project.env["ONLY_THE_CONTROLLERS"]):
        assert secret.encode() not in held and bytes.fromhex(secret) not in held


def test_a_tree_is_sent_once_and_the_next_only_as_far_as_it_differs(cluster, lab_for, monkeypatch):
    sent, ask = [], Scheduler.ask
    monkeypatch.setattr(Scheduler, "ask", lambda self, *args: sent.append(args[:2]) or ask(self, *args))
    monkeypatch.setattr(dispatch, "_PACK_SIZE", "1m")
    files = unit_tests("pass", "pass") | {name: os.urandom(700_000) for name in ("one", "two")}
    labs = [lab_for(files | more, cluster.address) for more in ({}, {}, {"new": "small"})]
    for harness in labs:
        assert whole(harness).works and harness.rerun(Job(UNITTEST), harness.trusted).works
    for worker in cluster.workers[:2]:
        assert [worker.log.count(f"received the tree {harness.trusted}") for harness in labs] == [1, 1, 1]
    sizes = [len(message.data) for _, message in sent if isinstance(message, Pack)]
    assert 2 * 1_400_000 < sum(sizes) < 2 * 1_410_000 and max(sizes) < 1 << 20
    assert not any(os.environ["TELOS_HOME"] in repr(message) for _, message in sent)


def test_a_worker_checks_what_it_gets(cluster, lab_for, objects):
    scheduler, tree = Scheduler(cluster.address), lab_for({"file": "content"}).trusted
    worker, root = next(iter(scheduler.workers())), str(objects.git.root)
    full, bare = (objects.git.run("pack-objects", "--stdout", *o, stdin=f"{tree}\n".encode()) for o in (["--revs"], []))
    for name, data in ((tree, bare), (tree, full[:-1] + bytes([full[-1] ^ 1])), ("1" * 40, full)):
        assert "did not arrive whole" in scheduler.ask(worker, Pack(root, name, data, True), 60).error[1]
    assert scheduler.ask(worker, Hello(root, edition()), 60).trees == ()
    assert "another version" in scheduler.ask(worker, Hello(root, "other"), 60).error[1]


def test_a_setup_and_ignored_mounts_work_on_a_worker(cluster, lab_for, objects):
    (objects.git.root / "data").mkdir()
    (objects.git.root / "data/file").touch()
    files = unit_tests("open('made').close()", f"open('{objects.git.root}/data/file').close()")
    harness = lab_for(files, cluster.address, SandboxSettings(mount=("data",)))
    assert list(outcomes(whole(harness, replace(UNITTEST, setup="touch made"))).values()) == ["passed", "passed"]


def test_workers_that_lack_the_program_give_no_report(cluster, lab_for, monkeypatch):
    monkeypatch.setattr(dispatch, "_VACANT_SECONDS", 0)
    with pytest.raises(Unavailable, match="it lacks no-such-python"):
        whole(lab_for(MIXED, cluster.address), replace(UNITTEST, command=("no-such-python", "-m", "unittest")))


def test_what_cannot_travel_runs_here(cluster, lab_for):
    before = [worker.log for worker in cluster.workers]
    assert whole(lab_for(unit_tests("pass") | {".gitattributes": "*.bin filter=none\n"}, cluster.address)).works
    harness = lab_for({"README": ""}, cluster.address)
    hidden = {path: text.encode() for path, text in unit_tests("pass").items()}
    assert harness.run(Job(UNITTEST, ("test_it.py",), hidden=hidden), harness.trusted).works
    assert [worker.log for worker in cluster.workers] == before


def is_testing(worker):
    """Its sandboxes that are running tests."""
    children = psutil.Process(worker.process.pid).children()
    try:
        return [child for child in children if "telos_start" in str(child.cmdline())]
    except psutil.NoSuchProcess:
        return []


def test_stopping_ends_the_workers_jobs(cluster, lab_for):
    harness = lab_for(unit_tests("time.sleep(600)", "time.sleep(600)"), cluster.address)
    running = Background(lambda: whole(harness))
    until(lambda: all(map(is_testing, cluster.workers[:2])))
    harness.stop()
    until(lambda: not any(map(is_testing, cluster.workers[:2])))
    with pytest.raises(KeyboardInterrupt):
        running.result()


def test_a_worker_killed_midway_changes_nothing(cluster, lab_for):
    (victim,) = cluster.add()
    files = unit_tests("time.sleep(1)", "time.sleep(1); self.fail()", "time.sleep(1)")
    running = Background(lambda: whole(lab_for(files, cluster.address)))
    until(lambda: is_testing(victim))
    victim.kill()
    report = running.result()
    (lost,) = re.findall(r"running shard \d of 3 on \w+", victim.log)
    assert any(lost in worker.log for worker in cluster.workers[:2])
    assert report.cases == whole(lab_for(files)).cases and len(report.cases) == 3


def certificate(folder):
    """The variables for Dask in which every role has one new self-signed certificate."""
    folder.mkdir()
    key, cert = folder / "key.pem", folder / "cert.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -days 2 -subj /CN=telos-test".split()  # noqa: SIM905
    subprocess.run([*request, "-keyout", key, "-out", cert], check=True, capture_output=True)
    roles = ("CLIENT", "SCHEDULER", "WORKER")
    files = {"CA_FILE": cert} | {f"{r}__CERT": cert for r in roles} | {f"{r}__KEY": key for r in roles}
    return {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(path) for name, path in files.items()}


@pytest.mark.slow
def test_tls_works_and_a_missing_shard_is_unknown(tmp_path):
    files = {"calc.py": CALC} | unit_tests("pass", "time.sleep(600 * os.path.exists('slow'))")
    suite = {"runner": "unittest", "command": UNITTEST.command, "split": True}
    project, tls = Project.create(tmp_path, files, suites=[suite]), certificate(tmp_path / "tls")
    project.branch({"README": "words\n"})
    with Cluster(tmp_path / "cluster", "tls", tls) as cluster:
        (worker,) = cluster.add(threads=2)
        check = ("check", "--base", "main", "--executor", cluster.address)
        assert cluster.address.startswith("tls://127.0.0.1:")
        project.telos(*check, env=tls).ready()
        assert "TLS needs" in project.telos(*check)["findings"][0]["message"]
        project.telos(*check, env=certificate(tmp_path / "stranger")).unknown("TESTS_UNAVAILABLE")

        project.commit({"slow": ""})
        running = Background(lambda: project.telos(*check, env=tls))
        tree = project.git("rev-parse", "HEAD^{tree}")
        until(lambda: all(f"running shard {n} of 2 on {tree}" in worker.log for n in (1, 2)))
        until(lambda: len(is_testing(worker)) == 1)
        worker.kill()
        result = running.result().unknown("TESTS_UNAVAILABLE")
        assert result.codes == {"TESTS_UNAVAILABLE"} and "never reported" in result.stdout


@pytest.mark.parametrize(
    "address",
    ["tcp://192.0.2.1:8786", "192.0.2.1:8786", "tcp://0.0.0.0:8786", "tcp://127.0.0.1.invalid:1", "tcp://[2001:db8::1]:1",
     "ws://127.0.0.1:8786", "tcp://127.0.0.1:1@host.invalid:1", "tcp://127.0.0.1", "tls://127.0.0.1:99999"],
)  # fmt: skip
def test_an_unsafe_address_is_refused_before_any_connection(built, monkeypatch, address):
    # With these replaced, nothing leaves this process even if the refusal is broken.
    attempts = []
    for name in ("socket", "getaddrinfo", "gethostbyname"):
        monkeypatch.setattr(socket, name, lambda *args, **_: attempts.append(args) or 1 / 0)
    verdict = telos.verify(built.root, base="main", executor=address)
    assert (verdict.merge_status, attempts) == ("error", [])
    assert re.search("needs TLS|is not an address", verdict.findings[0].message)


def test_loopback_and_tls_are_safe():
    assert all(map(is_safe, ["127.0.0.1:1", "tcp://localhost:1", "tcp://[::1]:1", "tls://host.invalid:1"]))


def test_a_worker_without_tls_off_loopback_is_sent_nothing(cluster, lab_for, monkeypatch):
    monkeypatch.setattr(dispatch, "_VACANT_SECONDS", 0)
    monkeypatch.setattr(Scheduler, "workers", lambda self: {"tcp://192.0.2.1:1": 1})
    monkeypatch.setattr(Scheduler, "ask", lambda *args: pytest.fail("it was asked"))
    with pytest.raises(Unavailable, match="has no TLS"):
        whole(lab_for(MIXED, cluster.address))


def test_without_dask_the_extra_is_named(cluster, built, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    verdict = telos.verify(built.root, base="main", executor=cluster.address)
    assert verdict.merge_status == "error" and "telos-gate[dask]" in verdict.findings[0].remedy
