"""Ranks passages by BM25."""

import argparse
import json
import re
import sys
from pathlib import Path

from ingest import SETTINGS, opened

COMMON = re.compile(
    "a|about|an|and|any|are|as|at|be|by|can|could|did|do|does|for|from|get|has|have|how|i|if|in|is|it|its|long|many|may"
    "|me|much|must|my|of|often|on|or|our|s|should|that|the|there|this|to|was|we|were|what|when|where|which|who|why|will"
    "|with|would|you|your"
)


def terms(question):
    """The question's telling words, quoted so that none is taken for query syntax."""
    words = dict.fromkeys(re.findall(r"[^\W_]+", question.lower()))
    return [f'"{word}"' for word in words if not COMMON.fullmatch(word)]


def search(database, question):
    query = " OR ".join(terms(question)) or '""'
    rows = database.execute(
        "SELECT source, text FROM passages WHERE passages MATCH ? ORDER BY rank LIMIT ?", (query, SETTINGS["top_k"])
    )
    return [{"source": source, "text": text} for source, text in rows]


def serve(respond):
    parser = argparse.ArgumentParser(description="Reads one question a line, and prints a line of JSON for each.")
    parser.add_argument("index", type=Path)
    database = opened(parser.parse_args().index)
    for question in sys.stdin:
        print(json.dumps(respond(database, question)), flush=True)


if __name__ == "__main__":
    serve(search)
