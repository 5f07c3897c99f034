"""Naive Bayes over words stands in for a model. To use another, replace `train`, and run evaluate.py again."""

import json
import math
import re
import sys
from collections import Counter, defaultdict


def words(text):
    return re.findall(r"\w+", text.lower())


def train(examples):
    """Gives a function from a text to its label."""
    sizes, counts = Counter(example["label"] for example in examples), defaultdict(Counter)
    for example in examples:
        counts[example["label"]].update(words(example["text"]))
    known = set().union(*counts.values())
    totals = {label: sum(counts[label].values()) + len(known) for label in sizes}

    def predict(text):
        seen = [word for word in words(text) if word in known]

        def score(label):
            return math.log(sizes[label]) + sum(math.log((counts[label][word] + 1) / totals[label]) for word in seen)

        # Rounded, so that a tie falls the same way on every machine.
        return max(sizes, key=lambda label: round(score(label), 9))

    return predict


if __name__ == "__main__":
    given = json.load(sys.stdin)
    print(json.dumps(list(map(train(given["examples"]), given["texts"]))))
