"""Stands in for a model: gives the label with the most keywords in the input."""

import json
import sys
from pathlib import Path

KEYWORDS = json.loads(Path(__file__).with_name("settings.json").read_text(encoding="utf-8"))["keywords"]


def classify(text):
    hits = {label: sum(word.casefold() in text.casefold() for word in words) for label, words in KEYWORDS.items()}
    return max(hits, key=hits.get) if any(hits.values()) else "unknown"


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(classify(json.loads(line))))
