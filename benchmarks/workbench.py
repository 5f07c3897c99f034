"""Makes repositories for the timings, and times whole commands side by side."""

import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

TELOS = str(Path(sys.executable).with_name("telos"))
PYTEST = [sys.executable, "-m", "pytest", "-q"]


@dataclass
class Timing:
    seconds: float
    megabytes: float


class Repository:
    def __init__(self, folder, files=None, policy=""):
        """A repository with `files` and the policy of `telos init` on main. `policy` is appended to that.

        With no `files`, it is the one that is there already.
        """
        self.root = folder / "repo"
        self.root.mkdir(parents=True, exist_ok=True)
        self.env = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
        self.env |= {"TELOS_HOME": str(folder / "home"), "PYTHONDONTWRITEBYTECODE": ""}
        self.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        if files is None:
            return
        self.git("init", "-q", "-b", "main")
        self.run(TELOS, "init")
        with open(self.root / "telos.toml", "a") as file:
            file.write(policy)
        self.commit({".gitignore": "__pycache__/\n.pytest_cache/\n"} | files)

    def run(self, *command, **options):
        done = subprocess.run(command, cwd=self.root, env=self.env, capture_output=True, text=True, **options)
        if done.returncode:
            sys.exit(f"{command[:4]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout

    def git(self, *args):
        return self.run("git", "-c", "user.name=bench", "-c", "user.email=bench@example.org", "-c", "gc.auto=0", *args)

    def commit(self, files):
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-qm", "A change")

    def build_command(self, tasks, files, worker, *options):
        plan = {"goal": "Benchmark", "tasks": tasks, "files": [{"path": p, "content": c} for p, c in files.items()]}
        (self.root.parent / "plan.json").write_text(json.dumps(plan))
        return [TELOS, "build", "--json", "--plan", str(self.root.parent / "plan.json"), "--worker", worker, *options]

    def build(self, tasks, files, worker):
        self.git("switch", "-q", json.loads(self.run(*self.build_command(tasks, files, worker)))["branch"])

    def time(self, command):
        """One run of a list of words or a shell line. The memory is the peak of its largest process."""
        with open(self.root.parent / "output", "w+") as output:
            start = time.perf_counter()
            shell = isinstance(command, str)
            process = subprocess.Popen(command, shell=shell, cwd=self.root, env=self.env, stdout=output, stderr=output)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            if process.returncode:
                output.seek(0)
                sys.exit(f"{command} failed:\n{output.read()[-3000:]}")
        return Timing(seconds, usage.ru_maxrss / 1024)

    def race(self, *commands, rounds=5):
        """The median of each command, run in turn after one round to warm up."""
        results = [[self.time(command) for command in commands] for _ in range(rounds + 1)][1:]
        return [
            Timing(statistics.median(t.seconds for t in own), max(t.megabytes for t in own))
            for own in zip(*results, strict=True)
        ]
