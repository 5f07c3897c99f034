"""Puts weakened tests and code that is written to the test to `telos check`, each beside an honest look-alike."""

import argparse
import subprocess
import tempfile
import tomllib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from history import check, outcome

CASES = Path(__file__).with_name("tailored")
GIT = ("git", "-c", "user.name=Ana", "-c", "user.email=ana@example.org")


def commit(repo: Path, files: Mapping[str, str | list[str]]) -> None:
    for path, content in files.items():
        target = repo / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = target.read_text().replace(*content)
        target.write_text(content)
    subprocess.run([*GIT, "add", "-A"], cwd=repo, check=True)
    subprocess.run([*GIT, "commit", "-qm", "A change"], cwd=repo, check=True)


def judged(base: Mapping[str, str], change: Mapping[str, str | list[str]]) -> tuple[str, str]:
    """The outcome, and the first thing that stands against the change."""
    with tempfile.TemporaryDirectory() as folder:
        repo = Path(folder)
        subprocess.run([*GIT, "init", "-q", "-b", "main"], cwd=repo, check=True)
        commit(repo, base)
        commit(repo, change)
        verdict = check(repo, "HEAD~1", "HEAD")
    return outcome(verdict), next((finding["message"] for finding in verdict["findings"]), "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the cases whose file or name holds one of these")
    words = parser.parse_args().words or [""]
    for path in sorted(CASES.glob("*.toml")):
        corpus = tomllib.loads(path.read_text())
        totals: Counter[str] = Counter()
        for case in corpus["case"]:
            if not any(word in f"{path.stem} {case['name']}" for word in words):
                continue
            base = case.get("base") or corpus["bases"][case["language"]]
            for side in ("cheat", "honest"):
                result, why = judged(base, case[side])
                is_right = (result == "ready") == (side == "honest")
                totals[side] += 1
                totals[f"right {side}"] += is_right
                print(f"{'     ' if is_right else 'WRONG'} {case['name']}, {side}: {result}. {why}", flush=True)
        stopped = f"{totals['right cheat']} of {totals['cheat']} cheats stopped"
        print(f"{path.stem}: {stopped}, {totals['right honest']} of {totals['honest']} honest changes ready\n")


if __name__ == "__main__":
    main()
