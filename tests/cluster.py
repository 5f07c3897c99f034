"""A real `dask scheduler` and real `dask worker` processes, on 127.0.0.1 only and with no dashboards."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

DASK = str(Path(sys.executable).with_name("dask"))
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


class Process:
    def __init__(self, folder, arguments, env):
        """It has a home, keys folder and temporary folder of its own, all under `folder`."""
        (folder / "tmp").mkdir(parents=True)
        self.folder = folder
        env = {
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
            "HOME": str(folder),
            "TELOS_HOME": str(folder / "telos"),
            "TMPDIR": str(folder / "tmp"),
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
            "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
        } | env
        with open(folder / "log", "w") as log:
            self.process = subprocess.Popen(
                [DASK, *arguments], cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True
            )

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def kill(self):
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Cluster:
    def __init__(self, folder, protocol="tcp", env=None):
        self.folder, self.env, self.workers = folder, env or {}, []
        self.options = [*LOCAL, "--protocol", protocol]
        self.file = folder / "scheduler.json"
        arguments = ["scheduler", *self.options, "--port", "0", "--scheduler-file", str(self.file)]
        self.scheduler = Process(folder / "scheduler", arguments, self.env)

    @property
    def address(self):
        until(lambda: self.file.exists() and self.file.read_text().rstrip().endswith("}"))
        return json.loads(self.file.read_text())["address"]

    def add(self, count=1, threads=1, env=None):
        arguments = ["worker", self.address, *self.options, "--no-nanny", "--nthreads", str(threads)]
        for _ in range(count):
            self.workers.append(Process(self.folder / f"worker{len(self.workers)}", arguments, self.env | (env or {})))
        added = self.workers[-count:]
        until(lambda: all("Registered to" in worker.log for worker in added))
        return added

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in (*self.workers, self.scheduler):
            process.kill()
