"""Runs `telos check` on each of a repository's last commits, against its parent, and counts the verdicts."""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

TELOS = Path(sys.executable).with_name("telos")
PERSON = "needs a person"
PLAIN = re.compile(r"(?<!conftest)\.(py|go|md|rst)$|\t(CHANGELOG|AUTHORS|CONTRIBUTORS|LICENSE|docs/.*)$")


def commits(repo: Path, count: int) -> list[tuple[str, str, str]]:
    """Each first-parent commit with its parent and subject, oldest first. A root commit has nothing to merge into."""
    command = ["git", "log", "--first-parent", "--min-parents=1", "--reverse", f"-{count}", "--format=%H%x00%P%x00%s"]
    log = subprocess.run(command, cwd=repo, stdout=subprocess.PIPE, text=True, errors="replace", check=False)
    if log.returncode:
        sys.exit(f"{repo} has no history to read. Give the path of a git clone.")
    rows = (line.split("\0") for line in log.stdout.split("\n") if line)
    return [(commit, parents.split()[0], subject) for commit, parents, subject in rows]


def check(repo: Path, parent: str, commit: str, *options: str) -> dict[str, Any]:
    command = [str(TELOS), "check", "--base", parent, "--rev", commit, "--json", *options]
    done = subprocess.run(command, cwd=repo, capture_output=True, text=True, check=False)
    try:
        return dict(json.loads(done.stdout))
    except ValueError:
        return {"merge_status": "error", "findings": [{"code": "NO_VERDICT", "message": done.stderr[-2000:]}]}


def may_ask(repo: Path, parent: str, commit: str) -> bool:
    """Whether it edits an old test, or touches a file that is neither code nor a document."""
    command = ["git", "diff", "--name-status", "--no-renames", parent, commit]
    rows = subprocess.run(command, cwd=repo, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    edits_a_test = any(re.match(r"[MD]\t.*test", row) for row in rows)
    return edits_a_test or not all(PLAIN.search(row) for row in rows)


def outcome(verdict: dict[str, Any]) -> str:
    codes = {finding["code"] for finding in verdict["findings"]}
    return PERSON if codes == {"APPROVAL_REQUIRED"} else str(verdict["merge_status"])


def reason(finding: dict[str, Any]) -> str:
    """A reviewer is also asked for a missing proof, but only under a policy that requires one."""
    return "protected files" if finding["role"] == "owner" else "amended tests"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path, help="a git clone, which is left unchanged")
    parser.add_argument("--commits", type=int, default=100, metavar="N", help="how many (default: 100)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each verdict here, and reuse those found here")
    parser.add_argument("--quick", action="store_true", help="leave out commits that only edit code or documents")
    options = parser.parse_args()
    if not options.repo.is_dir():
        parser.error(f"{options.repo} is not a folder")

    outcomes = Counter({"ready": 0, PERSON: 0, "blocked": 0, "unknown": 0})
    reasons: Counter[str] = Counter()
    for commit, parent, subject in commits(options.repo, options.commits):
        if options.quick and not may_ask(options.repo, parent, commit):
            outcomes["left out"] += 1
            continue
        kept = options.keep and options.keep / f"{commit}.json"
        verdict = json.loads(kept.read_text()) if kept and kept.exists() else check(options.repo, parent, commit)
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_text(json.dumps(verdict))
        result = outcome(verdict)
        outcomes[result] += 1
        if result == PERSON:
            reasons[" and ".join(sorted({reason(finding) for finding in verdict["findings"]}))] += 1
        if result != "ready":
            print(f"{commit[:10]} {result}: {subject}")
            for finding in verdict["findings"]:
                print(f"    {finding['code']} {finding.get('path') or ''}: {finding['message']}", flush=True)
    print_totals(outcomes, reasons)


def print_totals(outcomes: Counter[str], reasons: Counter[str]) -> None:
    print(f"\n{outcomes.total()} commits")
    for result, count in outcomes.items():
        print(f"{count:5} {result}")
        for why, times in reasons.most_common() if result == PERSON else ():
            print(f"{times:9} {why}")


if __name__ == "__main__":
    main()
