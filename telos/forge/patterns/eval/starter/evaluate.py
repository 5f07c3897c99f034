"""Scores a model on the labelled data. Exits 1 if it falls short, and 2 if it could not be scored."""

import argparse
import csv
import json
import shlex
import subprocess
import sys
from pathlib import Path

from metrics import measure

HERE = Path(__file__).parent
SETTINGS = json.loads((HERE / "settings.json").read_text(encoding="utf-8"))
ROUNDING = 1e-9


def examples():
    if "examples" in SETTINGS:
        return [(row["text"], row["label"]) for row in SETTINGS["examples"]]
    path = HERE / "tests" / SETTINGS["dataset"]
    with path.open(encoding="utf-8-sig", newline="") as lines:
        rows = csv.DictReader(lines) if path.suffix == ".csv" else map(json.loads, filter(str.strip, lines))
        found = [(row.get(SETTINGS["input_field"]), row.get(SETTINGS["label_field"])) for row in rows]
    if not found or any(None in pair for pair in found):
        raise ValueError(f"{path} needs rows, each with {SETTINGS['input_field']} and {SETTINGS['label_field']}")
    return [(str(text), str(label)) for text, label in found]


def predict(command, inputs):
    given = "".join(json.dumps(text) + "\n" for text in inputs).encode()
    printed = subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout
    try:
        labels = [json.loads(line) for line in printed.splitlines()]
    except ValueError:
        labels = []
    if len(labels) != len(inputs) or not all(isinstance(label, str) for label in labels):
        raise ValueError(f"the model must print {len(inputs)} lines, each a JSON string")
    return labels


def evaluate(command, baseline=None):
    inputs, truth = zip(*examples(), strict=True)
    predicted = predict(command, inputs)
    metrics = measure(truth, predicted)
    score, floors = metrics[SETTINGS["metric"]], {"threshold": SETTINGS["threshold"]}
    if baseline is not None:
        floors["regression"] = baseline - SETTINGS["max_drop"]
    return {
        "score": score,
        "failures": [name for name, floor in floors.items() if score < floor - ROUNDING],
        "metrics": metrics,
        "mistakes": [
            {"input": text, "truth": label, "predicted": guess}
            for text, label, guess in zip(inputs, truth, predicted, strict=True)
            if label != guess
        ],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=shlex.split, default=[sys.executable, str(HERE / "model.py")])
    parser.add_argument("--baseline", type=Path, help="an earlier report")
    options = parser.parse_args()
    try:
        baseline = float(json.loads(options.baseline.read_bytes())["score"]) if options.baseline else None
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"--baseline must be a report of this command: {error}")
    try:
        report = evaluate(options.model, baseline)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        parser.exit(2, f"no score: {error}\n")
    print(json.dumps(report, indent=2))
    sys.exit(bool(report["failures"]))
