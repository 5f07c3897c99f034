"""A real git repository with real keys, driven through the installed command. Each test makes one fault in it."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import fork_server
import tomli_w

from telos.merkle_dag.hashing import public_key

TELOS = str(Path(sys.executable).with_name("telos"))
SEAT_SCRIPT = str(Path(__file__).with_name("scripted_seat.py"))

CALC = "def add(a, b):\n    return a + b\n"
TEST_CALC = """\
from calc import add


def test_add():
    assert add(2, 3) == 5


def test_add_zero():
    assert add(0, 0) == 0
"""
SLUG = 'def slugify(text):\n    return "-".join(text.lower().split())\n'
WRONG_SLUG = "def slugify(text):\n    return text\n"
TEST_SLUG = 'from slug import slugify\n\n\ndef test_slug():\n    assert slugify("A B") == "a-b"\n'
FILES = {".gitignore": "__pycache__/\n", "calc.py": CALC, "tests/test_calc.py": TEST_CALC}
# Without the plug-ins of this environment, pytest starts in half the time.
SUITE = {
    "runner": "pytest",
    "command": [sys.executable, "-m", "pytest"],
    "env": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
}
APPROVE = {"decision": "approve", "rationale": "scripted", "concerns": []}


def slug_task(**changes):
    task = {"id": "slug", "requirements": "slugify joins lowercased words", "writes": ["slug.py"]}
    return task | {"tests": ["tests/test_slug.py"]} | changes


def slug_plan(tasks=None, files=None, **more):
    files = {"tests/test_slug.py": TEST_SLUG} if files is None else files
    frozen = [{"path": path, "content": content} for path, content in files.items()]
    return {"goal": "Add slugify", "tasks": [slug_task()] if tasks is None else tasks, "files": frozen} | more


def writes(files):
    """A worker's shell line that writes these files. None deletes one."""
    steps = []
    for path, content in files.items():
        name = "'./" + path.replace("'", "'\\''") + "'"
        data = "".join(f"\\{byte:03o}" for byte in (content.encode() if isinstance(content, str) else content or b""))
        steps.append(
            f"rm -f {name}" if content is None else f"mkdir -p \"$(dirname {name})\" && printf '{data}' > {name}"
        )
    return " && ".join(steps) or "true"


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    def __getitem__(self, key):
        return self.json[key]

    @property
    def codes(self):
        return {finding["code"] for finding in self["findings"]}

    @property
    def requests(self):
        return [finding["request"] for finding in self["findings"] if "request" in finding]

    def ready(self):
        assert (self.status, self["merge_status"]) == (0, "ready"), self.stdout + self.stderr
        return self

    def blocked(self, *codes):
        assert (self.status, self["merge_status"]) == (1, "blocked"), self.stdout + self.stderr
        assert self.codes >= set(codes), self.stdout
        return self

    def unknown(self, code):
        assert (self.status, self["merge_status"]) == (3, "unknown"), self.stdout + self.stderr
        assert code in self.codes, self.stdout
        return self


class Project:
    def __init__(self, folder, root=None):
        self.folder = folder
        self.root = root or folder / "repo"
        self.home = folder / "keys"
        kept = ("PATH", "LANG", "SSL_CERT_FILE", "PIP_CERT", "NODE_EXTRA_CA_CERTS")
        self.env = {name: os.environ[name] for name in kept if name in os.environ} | {
            "HOME": str(folder / "home"),
            "TELOS_HOME": str(self.home),
            "TELOS_DEBUG": "1",
            "GIT_CONFIG_NOSYSTEM": "1",
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}" + os.pathsep.join(
                entry for entry in os.environ["PATH"].split(os.pathsep) if not entry.endswith("shims")
            ),
        }  # fmt: skip
        self._usual_variables = set(self.env)
        (folder / "home").mkdir(parents=True, exist_ok=True)

    @classmethod
    def create(cls, folder, files=None, **policy):
        """A repository on `main`, with a policy that trusts a new controller key."""
        project = cls(folder)
        project.root.mkdir()
        project.home.mkdir()
        seed = os.urandom(32)
        (project.home / "controller.key").write_text(seed.hex())
        project.git("init", "-q", "-b", "main")
        signers = {"ci": {"key": public_key(seed), "role": "controller"}}
        # Alterations take time, so only the tests of them ask for any.
        project.policy = {"version": 1, "signers": signers, "suites": [SUITE], "proof": {"seconds": 0}}
        project.write(FILES if files is None else files)
        project.set_policy(**policy)
        return project

    def git(self, *args):
        identity = ["-c", "user.name=Ana", "-c", "user.email=ana@example.org"]
        done = subprocess.run(["git", *identity, *args], cwd=self.root, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def write(self, files):
        for path, content in files.items():
            target = self.root / path
            target.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                target.unlink()
            else:
                target.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files=None, message="A change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def branch(self, files, name="change"):
        self.git("switch", "-q", "-c", name)
        self.commit(files)

    def set_policy(self, **tables):
        """Commits these top-level keys of the policy on the current branch."""
        self.policy = self.policy | tables
        self.commit({"telos.toml": tomli_w.dumps(self.policy)}, "Set the policy")

    def person(self, name="ana", role="owner"):
        """Makes an SSH key, lists it in the policy unless `role` is None, and returns the private key's path."""
        key = self.folder / f"{name}.ssh"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        if role:
            signer = {"key": Path(f"{key}.pub").read_text().strip(), "role": role}
            self.set_policy(signers=self.policy["signers"] | {name: signer})
        return str(key)

    def seats(self, required, advisory=()):
        """Puts scripted command seats on the council. They approve everything until `script` says otherwise."""
        names = [name for name in (*required, *advisory) if name != "agy"]
        command = [sys.executable, "-SE", SEAT_SCRIPT, str(self.folder)]
        tables = {name: {"provider": "command", "command": [*command, name]} for name in names}
        self.set_policy(council={"required": list(required), "advisory": list(advisory)}, seats=tables)

    def script(self, seat, **answers):
        """For each role, the seat's next outputs in turn; the last repeats. An output's `_id` is its response id."""
        (self.folder / f"{seat}.script").write_text(json.dumps({"from": len(self.calls(seat)), "answers": answers}))

    def calls(self, seat, role=None):
        log = self.folder / f"{seat}.calls"
        calls = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
        return [call for call in calls if role in (None, call["role"])]

    def start(self, *args, cwd=None, env=None):
        return subprocess.Popen(
            [TELOS, *map(str, args)], cwd=cwd or self.root, env=self.env | (env or {}), text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True,
        )  # fmt: skip

    def plain(self, *args, cwd=None, env=None):
        # Variables of a test's own may be meant for the interpreter, or be sought in /proc, so they get a new process.
        if env is None and self.env.keys() == self._usual_variables:
            result = Result(*fork_server.run([TELOS, *map(str, args)], cwd or self.root, self.env))
        else:
            process = self.start(*args, cwd=cwd, env=env)
            stdout, stderr = process.communicate(timeout=fork_server.SECONDS)
            result = Result(process.returncode, stdout, stderr)
        assert "Traceback (most recent call last)" not in result.stderr, result.stderr
        return result

    def telos(self, *args, **options):
        return self.plain(*args, "--json", **options)

    def plan_file(self, plan=None):
        path = self.folder / "plan.json"
        path.write_text(json.dumps(plan or slug_plan()))
        return path

    def build(self, worker=None, plan=None, *args, **options):
        """`worker` is a shell line, or the files that it writes."""
        worker = {"slug.py": SLUG} if worker is None else worker
        line = worker if isinstance(worker, str) else writes(worker)
        return self.telos("build", "--plan", self.plan_file(plan), "--worker", line, *args, **options)

    def built(self, worker=None, plan=None):
        """Builds, and checks the branch out."""
        result = self.build(worker, plan).ready()
        self.git("switch", "-q", result["branch"])
        return result

    def verify(self, *args, **options):
        return self.telos("verify", "--base", "main", *args, **options)

    def clone(self, branch, *options, name="clone"):
        """A fresh clone on a machine that has no keys."""
        other = Project(self.folder / name)
        self.git("clone", "-q", "--no-local", *options, "--branch", branch, f"file://{self.root}", str(other.root))
        return other

    def copy(self, folder):
        """The same repository and keys in another folder, for a test that wants its own."""
        shutil.copytree(self.folder, folder, symlinks=True, dirs_exist_ok=True)
        other = Project(folder)
        other.policy = self.policy
        return other

    def evidence(self, name="ledger.jsonl"):
        (path,) = self.root.glob(f".telos/runs/*/{name}")
        return path

    def events(self, run, kind=None):
        """The events in this controller's ledger of a run."""
        lines = (self.root / ".git/telos/runs" / run / "ledger.jsonl").read_text().splitlines()
        events = [json.loads(line)["record"]["event"] for line in lines]
        return [event for event in events if kind in (None, event["type"])]
