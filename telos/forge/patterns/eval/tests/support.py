"""The user's data, and what scikit-learn makes of it."""

import csv
import json
import subprocess
import sys
from pathlib import Path

from pytest import approx

PRODUCT = Path(__file__).resolve().parents[1]
SPEC = json.loads((PRODUCT / "tests/spec.json").read_text(encoding="utf-8"))


def column(field, inline):
    if "examples" in SPEC:
        return [row[inline] for row in SPEC["examples"]]
    with (PRODUCT / "tests" / SPEC["dataset"]).open(encoding="utf-8-sig", newline="") as lines:
        is_csv = SPEC["dataset"].endswith(".csv")
        rows = csv.DictReader(lines) if is_csv else [json.loads(line) for line in lines if line.strip()]
        return [str(row[SPEC[field]]) for row in rows]


INPUTS, TRUTH = column("input_field", "text"), column("label_field", "label")


def run(script, *arguments, given=""):
    """Without site-packages, so that the product cannot borrow from the library that checks it."""
    command = [sys.executable, "-SE", PRODUCT / script, *arguments]
    return subprocess.run(command, input=given, capture_output=True, text=True, timeout=300)


def assert_agrees(found, truth, predicted):
    from sklearn import metrics

    def scores(average):
        return metrics.precision_recall_fscore_support(truth, predicted, average=average, zero_division=0)

    precision, recall, f1, _ = scores("macro")
    overall = {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "macro_precision": precision,
        "macro_recall": recall,
        "macro_f1": f1,
        "weighted_f1": scores("weighted")[2],
        "mcc": metrics.matthews_corrcoef(truth, predicted),
    }
    assert {name: found[name] for name in overall} == approx(overall)
    labels, columns = sorted({*truth, *predicted}), scores(None)
    assert sorted(found["labels"]) == labels
    for number, label in enumerate(labels):
        own = [found["labels"][label][name] for name in ("precision", "recall", "f1", "support")]
        assert own == approx([values[number] for values in columns]), label
