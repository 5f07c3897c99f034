"""Builds real commits again from their descriptions, and judges each result by the commit's own tests.

`build` makes a repository that holds only the parent's files, and runs `telos build` there behind `file_seat.py`.
`judge` puts the commit's test files over the built branch, and runs the project's own commands.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
TELOS = str(Path(sys.executable).with_name("telos"))
PROJECTS = tomllib.loads((HERE / "rebuilds.toml").read_text())
USER = ("-c", "user.name=Maintainer", "-c", "user.email=maintainer@example.com")


def git(repo: Path, *args: str) -> str:
    return subprocess.run(["git", *USER, *args], cwd=repo, stdout=subprocess.PIPE, text=True, check=True).stdout


def description(clone: Path, commit: str) -> str:
    """The commit's message without its trailers, and any lines that it adds to a changelog."""
    message = re.sub(r"(?mi)^[\w-]+-by: .*\n", "", git(clone, "log", "-1", "--format=%B", commit))
    diff = git(clone, "show", "--format=", "--unified=0", commit, "--", "CHANGE*")
    return "\n".join([message.strip(), *re.findall(r"(?m)^\+(?!\+\+ )(.*)", diff)])


def unpack(clone: Path, commit: str, folder: Path, *paths: str) -> None:
    archive = subprocess.run(["git", "archive", commit, *paths], cwd=clone, stdout=subprocess.PIPE, check=True)
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)


def build(clone: Path, commit: str, case: Path, model: str) -> None:
    repo = case / "repo"
    unpack(clone, f"{commit}^", repo)
    git(repo, "init", "--quiet", "--initial-branch=main")
    git(repo, "add", "--all", "--force")
    git(repo, "commit", "--quiet", "--message", "Start")
    subprocess.run([TELOS, "init"], cwd=repo, stdout=subprocess.DEVNULL, check=True)
    written = tomllib.loads((repo / "telos.toml").read_text())
    signer, *_ = written["signers"].values()
    # The policy goes into the evidence, so the command's paths reach it through a variable.
    command = shlex.join([sys.executable, str(HERE / "file_seat.py"), str(case / "seat"), model])
    policy = f"""version = 1
signers.builder = {{ key = "{signer["key"]}", role = "controller" }}
council.required = ["model", "agy"]
seats.model = {{ provider = "command", command = ["sh", "-c", 'eval "$SEAT"'], env = ["SEAT"], timeout = 3600 }}
"""
    (repo / "telos.toml").write_text(policy)
    git(repo, "add", "telos.toml")
    git(repo, "commit", "--quiet", "--message", "Add the policy")
    arguments = [TELOS, "build", description(clone, commit), "--json"]
    with open(case / "verdict.json", "w") as verdict:
        subprocess.run(arguments, cwd=repo, env=os.environ | {"SEAT": command}, stdout=verdict, check=False)


def passes(command: str, versions: dict[str, str], folder: Path, log: Path) -> bool:
    with open(log, "w") as output:
        environment = os.environ | versions
        ran = subprocess.run(
            command, shell=True, cwd=folder, env=environment, stdout=output, stderr=output, check=False
        )
    return ran.returncode == 0


def judge(clone: Path, commit: str, case: Path) -> dict[str, object]:
    verdict = json.loads((case / "verdict.json").read_text())
    prompts = [len(path.read_text()) for path in case.glob("seat/*.prompt")]
    answers = [len(path.read_text()) for path in case.glob("seat/*.answer")]
    row = {"verdict": verdict["merge_status"], "calls": len(prompts), "in": sum(prompts), "out": sum(answers)}
    if not verdict["branch"]:
        return row
    judged = case / "judged"
    git(case, "clone", "--quiet", "--branch", verdict["branch"], "repo", judged.name)
    changed = git(clone, "diff", "--name-only", "--diff-filter=AM", f"{commit}^", commit).split()
    unpack(clone, commit, judged, *(path for path in changed if path.startswith("test")))
    project = PROJECTS[clone.name]
    versions = project["commits"].get(commit, {})
    row["evidence"] = sum(path.stat().st_size for path in judged.glob(".telos/runs/*/*"))
    row["tests"] = passes(project["tests"], versions, judged, case / "tests.log")
    git(judged, "checkout", "--quiet", "--", ".")
    for name, command in project["checks"].items():
        row[name] = passes(command, versions, judged, case / f"{name}.log")
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("build", "judge"))
    parser.add_argument("clone", type=Path, help="a clone of a project in rebuilds.toml, under that name")
    parser.add_argument("commit")
    parser.add_argument("work", type=Path, help="a folder for the builds")
    parser.add_argument("--model", default="unnamed", help="the model that answers, for the ledger")
    options = parser.parse_args()
    clone = options.clone.resolve()
    case = options.work.resolve() / f"{clone.name}-{options.commit}"
    if options.step == "build":
        build(clone, options.commit, case, options.model)
    else:
        print(case.name, json.dumps(judge(clone, options.commit, case)))


if __name__ == "__main__":
    main()
