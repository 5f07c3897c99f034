"""Classification metrics. As a command, it reads {"truth": [...], "predicted": [...]}."""

import json
import math
import sys
from collections import Counter
from statistics import fmean


def ratio(part, whole):
    return part / whole if whole else 0.0


def measure(truth, predicted):
    total, actual, guessed = len(truth), Counter(truth), Counter(predicted)
    right = Counter(label for label, guess in zip(truth, predicted, strict=True) if label == guess)
    labels = {
        label: {
            "precision": ratio(right[label], guessed[label]),
            "recall": ratio(right[label], actual[label]),
            "f1": ratio(2 * right[label], actual[label] + guessed[label]),
            "support": actual[label],
        }
        for label in sorted(actual | guessed)
    }
    covariance = right.total() * total - sum(actual[label] * guessed[label] for label in labels)
    variances = (total**2 - sum(count**2 for count in side.values()) for side in (actual, guessed))
    return {
        "accuracy": right.total() / total,
        **{f"macro_{name}": fmean(own[name] for own in labels.values()) for name in ("precision", "recall", "f1")},
        "weighted_f1": sum(own["f1"] * own["support"] for own in labels.values()) / total,
        "mcc": ratio(covariance, math.sqrt(math.prod(variances))),
        "labels": labels,
    }


if __name__ == "__main__":
    print(json.dumps(measure(**json.load(sys.stdin))))
