"""Prints the scorecard. Each example is predicted by a classifier that has not seen it."""

import json
from pathlib import Path
from statistics import mean

from classifier import train

DATA = json.loads(Path(__file__).with_name("examples.json").read_text(encoding="utf-8"))
FOLDS = 5


def scorecard(examples):
    hits = {example["label"]: [] for example in examples}
    for fold in range(FOLDS):
        predict = train([example for n, example in enumerate(examples) if n % FOLDS != fold])
        for example in examples[fold::FOLDS]:
            hits[example["label"]].append(float(predict(example["text"]) == example["label"]))
    return {
        "examples": len(examples),
        "threshold": DATA["threshold"],
        "accuracy": round(mean(hit for own in hits.values() for hit in own), 4),
        "recall": {label: round(mean(own), 4) for label, own in hits.items()},
    }


if __name__ == "__main__":
    print(json.dumps(scorecard(DATA["examples"]), indent=2))
