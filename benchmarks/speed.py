"""Times telos beside its baselines, and prints the ratios: `python benchmarks/speed.py [WORKLOAD ...]`."""

import argparse
import asyncio
import json
import os
import shlex
import statistics
import sys
import tempfile
import time
import timeit
from contextlib import chdir
from functools import partial
from pathlib import Path
from unittest.mock import patch

from workbench import PYTEST, TELOS, Repository

import telos
from telos.controller.agents.task import joined
from telos.gate.ledger.events import Claimed, Settled
from telos.merkle_dag.tree import Artifact

PYTEST_SUITE = f'\n[[suites]]\nrunner = "pytest"\ncommand = {json.dumps(PYTEST)}\n'
INSTANT_SUITE = '\n[[suites]]\nrunner = "command"\ncommand = ["true"]\n'
VERIFY, CHECK = ([TELOS, command, "--base", "main"] for command in ("verify", "check"))
HASH_ALL = """
import multiprocessing, os, blake3
def hashed(path):
    with open(path, "rb") as file:
        return blake3.blake3(file.read()).digest()
paths = [os.path.join(top, name) for top, _, names in os.walk("linux") for name in names]
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(hashed, [path for path in paths if not os.path.islink(path)], 2000)
"""


def report(workload, own, baseline, other, target, figure=None):
    figure = figure or f"{own.seconds / other:.2f}x"
    cells = [workload, f"{own.seconds:.2f} s, {own.megabytes:.0f} MB", f"{baseline}: {other:.2f} s", figure, target]
    print(f"| {' | '.join(cells)} |", flush=True)


def chores(count):
    paths = {f"t{n}": f"d{n // 100}/t{n}" for n in range(count)}
    return [{"id": t, "requirements": t, "writes": [p], "check": ["test", "-f", p]} for t, p in paths.items()]


def settled_run(repository, tasks, unsettled=0):
    """A run whose settlements are signed directly, since to build thousands of tasks first would take far longer."""
    command = repository.build_command(tasks, {}, "")
    run = json.loads(repository.run(TELOS, "propose", *command[2:5]))["run"]
    with patch.dict(os.environ, repository.env), chdir(repository.root), joined(".", run, "bench") as opened:
        empty, events = opened.project.objects.hashed(opened.project.objects.write(b"")), []
        for node in (node for node in opened.plan.nodes if int(node.task.id[1:]) >= unsettled):
            work = (Artifact(node.task.writes[0], None, empty),)
            events += [Claimed(node.task.id, "bench"), Settled(node.task.id, node.effective, "bench", work, ("check",))]
        opened.append(*events)
    if not unsettled:
        repository.git("switch", "-q", json.loads(repository.run(TELOS, "build", "--run", run, "--json"))["branch"])
    return run


def pytest_tasks(folder):
    repository = Repository(folder, {}, PYTEST_SUITE)
    names = [f"m{n}" for n in range(50)]
    tasks = [{"id": n, "requirements": n, "writes": [f"{n}.py"], "tests": [f"tests/test_{n}.py"]} for n in names]
    files = {f"tests/test_{n}.py": f"from {n} import f\n\n\ndef test_f():\n    assert f(2) == 4\n" for n in names}
    repository.build(tasks, files, "echo 'def f(x): return 2 * x' > $TELOS_TASK.py")
    own, once = repository.race(VERIFY, PYTEST)
    each = repository.time(f"for test in tests/test_*.py; do {shlex.join(PYTEST)} $test; done").seconds
    name = "`verify`, 50 pytest tasks"
    report(name, own, "pytest for each task", each, "10x faster", f"{each / own.seconds:.0f}x faster")
    report(name, own, "the suite once", once.seconds, "+0.5 s", f"{own.seconds - once.seconds:+.2f} s")


def check_tasks(folder):
    times, reports = [], []
    for count in (100, 1000, 10_000):
        repository, tasks = Repository(folder / str(count), {}), chores(count)
        run = settled_run(repository, tasks)
        if count < 10_000:
            reports += repository.race([TELOS, "report", run, "--out", "../report.html"], rounds=3)
        if count > 100:
            (repository.root.parent / "paths").write_text("".join(task["writes"][0] + "\n" for task in tasks))
            own, xargs = repository.race(VERIFY, "xargs -P2 -n1 test -f < ../paths", rounds=3 if count == 1000 else 1)
            report(f"`verify`, {count:,} `check` tasks", own, "`xargs -P2`", xargs.seconds, "2x plus 0.3 s")
            times.append(own)
    report("`verify`, 10,000 `check` tasks", times[1], "1,000 of them", times[0].seconds, "11x")
    report("`report`, 1,000 tasks", reports[1], "100 of them", reports[0].seconds, "10x")


def imported_linux(folder):
    """A repository with the tree certified on a branch, and in-toto installed beside it."""
    source = max(Path("/usr/src").glob("linux-source-*.tar.xz"), default=None)
    if source is None:
        sys.exit("This workload needs Debian's linux-source package.")
    key, rival = folder / "owner", folder / "rival"
    repository = Repository(folder, {}, INSTANT_SUITE)
    repository.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    repository.run(TELOS, "signer", "add", "owner", f"{key}.pub", "--role", "owner")
    repository.commit({})
    repository.git("switch", "-q", "-c", "import")
    repository.run("sh", "-c", f"mkdir linux && tar -C linux --strip-components=1 -xf {source}")
    repository.git("-c", "core.bigFileThreshold=1", "-c", "pack.compression=1", "add", "--force", "linux")
    repository.commit({})
    repository.time(f"{TELOS} certify --json > ../certified; true")
    if requests := [finding["request"] for finding in json.loads((folder / "certified").read_text())["findings"]]:
        repository.run(TELOS, "approve", *requests, "--reason", "A benchmark", "--key", key)
        repository.run(TELOS, "certify")
    repository.run("sh", "-c", f"{sys.executable} -m venv {rival} && {rival}/bin/pip -q install in-toto")
    repository.run("openssl", "genpkey", "-algorithm", "ed25519", "-out", rival / "key.pem")
    return repository


def linux(folder):
    rival = folder / "rival"
    repository = Repository(folder) if rival.exists() else imported_linux(folder)
    record = f"{rival}/bin/in-toto-run -n import -d {rival} --signing-key {rival}/key.pem -p linux --no-command"
    # It exits with 1 here, since it records through linked folders and does not verify through them.
    in_toto = f"{record} && {{ {rival}/bin/in-toto-match-products --link {rival}/import.*.link --paths linux; true; }}"
    own, hashing, attesting = repository.race(VERIFY, [sys.executable, "-c", HASH_ALL], in_toto, rounds=1)
    name = "`verify`, the Linux tree as artifacts, warm"
    report(name, own, "BLAKE3 on two cores", hashing.seconds, "3x")
    report(name, own, "in-toto, to record and verify", attesting.seconds, "0.5x")

    three_files(repository, folder)


def three_files(repository, folder):
    repository.git("branch", "-f", "main")
    repository.commit({f"linux/{name}/Makefile": "# Emptied\n" for name in ("fs", "mm", "net")})
    repository.run(TELOS, "certify", "--base", "main")
    verify, status = repository.race(VERIFY, ["git", "status"])
    repository.git("reset", "-q", "--hard", "HEAD~")
    (check,) = repository.race(CHECK)
    report("`verify`, three files in that tree, warm", verify, "`git status`", status.seconds, "8x")
    report("`check`, the same", check, "`git status`", status.seconds, "8x")
    repository.run("rm", "-rf", folder / "home/cache")
    cold = repository.time(CHECK)
    fresh = repository.time(f"git checkout-index -a --prefix={folder}/fresh/")
    report("`check`, the same, cold", cold, "a fresh checkout", fresh.seconds, "none")


def small_task(folder):
    repository = Repository(folder, {})
    repository.build(chores(1), {}, "mkdir d0; touch d0/t0")
    commands = {"`verify`, one small task": VERIFY, "`--help`": [TELOS, "--help"], "`status`": [TELOS, "status"]}
    python, *timings = repository.race([sys.executable, "-c", ""], *commands.values(), rounds=9)
    for name, own in zip(commands, timings, strict=True):
        report(
            name,
            own,
            "starting Python",
            python.seconds,
            "0.25 s" if "verify" in name else "0.1 s",
            f"{own.seconds:.3f} s",
        )


def chains(folder):
    repository, tasks = Repository(folder, {}), []
    for chain in range(6):
        ids = [f"c{chain}-{step}-{6 if step == chain % 5 else 1}" for step in range(5)]
        tasks += [
            {"id": t, "requirements": t, "writes": [t], "check": ["test", "-f", t], "needs": ids[:n][-1:]}
            for n, t in enumerate(ids)
        ]
    own = repository.time(
        repository.build_command(tasks, {}, "sleep ${TELOS_TASK##*-}; touch $TELOS_TASK", "--jobs", "8")
    )
    report("`build`, 30 tasks in six chains", own, "the critical path", 10, "1.2x")


def instant_workers(folder):
    worker, times = "n=${TELOS_TASK#t}; mkdir d$((n / 100)); touch d$((n / 100))/$TELOS_TASK", []
    for count in (100, 1000):
        repository = Repository(folder / str(count), {})
        times.append(repository.time(repository.build_command(chores(count), {}, worker)))
    report("`build`, 1,000 instant tasks", times[1], "100 of them", times[0].seconds, "11x")


def one_more_commit(folder):
    repository = Repository(folder, {}, INSTANT_SUITE)
    repository.git("switch", "-q", "-c", "change")
    repository.commit({f"d{n // 100}/f{n}.py": f"value = {n}\n" * 200 for n in range(5000)})
    first = repository.time([TELOS, "certify"])
    repository.commit({"d0/f0.py": "value = 0\n"})
    report(
        "`certify`, one more commit after 5,000 files",
        repository.time([TELOS, "certify"]),
        "the first",
        first.seconds,
        "only the change",
    )


def merged_runs(folder):
    repositories = [Repository(folder / name, {}) for name in ("none", "many")]
    settled_run(repositories[1], chores(3))
    (run,) = (repositories[1].root / ".telos/runs").iterdir()
    ledger, plan = ((run / name).read_text() for name in ("ledger.jsonl", "plan.json"))
    # Each is a copy with its own nonce. One in fifty holds a concern, which standing has to read.
    concern = ledger.replace('"concerns":[]', '"concerns":[{"claim":"slow","scope":"plan"}]')
    copies = {
        f".telos/runs/{n:012x}/ledger.jsonl": (ledger if n % 50 else concern).replace('"nonce":"', f'"nonce":"{n}')
        for n in range(5000)
    }
    repositories[1].git("switch", "-q", "main")
    repositories[1].commit(copies | {path.replace("ledger.jsonl", "plan.json"): plan for path in copies})
    repositories[1].run("rm", "-r", ".git/telos")
    for repository in repositories:
        repository.git("gc", "-q")
        repository.build([chores(1)[0] | {"requirements": "Again"}], {}, "mkdir d0; touch d0/t0")
    for words in (["status"], ["status", "--standing"], ["verify"]):
        none, many = (repository.race([TELOS, *words], rounds=9)[0] for repository in repositories)
        report(f"`{' '.join(words)}`, 5,000 merged runs", many, "with none", none.seconds, "1.5x")


def claims(folder):
    repository = Repository(folder, {})
    run, timings = settled_run(repository, chores(1000), unsettled=5), {"claim": [], "submit": []}
    for task in (f"t{n}" for n in range(5)):
        timings["claim"].append(repository.time([TELOS, "task", "claim", run, task, "--as", "ann", "--json"]))
        checkout = Path(json.loads((folder / "output").read_text())["checkout"])
        (checkout / "d0").mkdir()
        (checkout / "d0" / task).touch()
        timings["submit"].append(repository.time([TELOS, "task", "submit", run, task, "--as", "ann"]))
    (python,) = repository.race([sys.executable, "-c", ""])
    for action, own in timings.items():
        median = sorted(own, key=lambda timing: timing.seconds)[2]
        report(
            f"`task {action}` in a 1,000-task run",
            median,
            "starting Python",
            python.seconds,
            "0.3 s",
            f"{median.seconds:.2f} s",
        )


def interfaces(folder):
    """`verify` through the command, the Python API and the MCP server, each the median of five after a warm-up."""

    # Imported here, since every command that is timed later inherits this process's memory.
    from mcp import Client, StdioServerParameters

    async def over_mcp(repository):
        server = StdioServerParameters(command=TELOS, args=["mcp"], cwd=repository.root, env=repository.env)
        async with Client(server) as client:
            times = []
            for _ in range(6):
                start = time.perf_counter()
                assert '"ready"' in (await client.call_tool("verify", {})).content[0].text
                times.append(time.perf_counter() - start)
            return statistics.median(times[1:])

    for count in (1, 1000):
        repository = Repository(folder / str(count), {})
        settled_run(repository, chores(count))
        (command,) = repository.race(VERIFY)
        with patch.dict(os.environ, repository.env):
            api = statistics.median(timeit.repeat(partial(telos.verify, repository.root), number=1, repeat=6)[1:])
        for name, seconds in (("the Python API", api), ("MCP", asyncio.run(over_mcp(repository)))):
            print(f"| `verify` of {count:,}, by {name} | {seconds:.2f} s | the command: {command.seconds:.2f} s | | |")


WORKLOADS = (
    pytest_tasks,
    check_tasks,
    linux,
    small_task,
    chains,
    instant_workers,
    one_more_commit,
    merged_runs,
    claims,
    interfaces,
)

if __name__ == "__main__":
    known = {workload.__name__: workload for workload in WORKLOADS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(known)} (default: all)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the repositories here, to profile")
    options = parser.parse_args()
    print("| Workload | telos | Baseline | Result | Target |\n|---|---|---|---|---|")
    for chosen in options.names or known:
        with tempfile.TemporaryDirectory() as scratch:
            known[chosen](options.keep.resolve() / chosen if options.keep else Path(scratch))
