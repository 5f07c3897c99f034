"""Cuts documents into passages and indexes them."""

import argparse
import json
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

SETTINGS = json.loads(Path(__file__).with_name("settings.json").read_text(encoding="utf-8"))
SUFFIXES = (".md", ".rst", ".txt")
TABLE = "CREATE VIRTUAL TABLE passages USING fts5(source UNINDEXED, text, tokenize='porter unicode61')"


def passages(text):
    """Paragraphs, each with the heading above it. A long one is cut into overlapping pieces, so no fact is split."""
    size = SETTINGS["passage_words"]
    for paragraph in re.finditer(r"(?m)(?:^#.*\n\s*)*\S.*(?:\n(?!#).*\S.*)*", text):
        words = list(re.finditer(r"\S+", paragraph[0]))
        for first in range(0, max(1, len(words) - size // 3), size - size // 3):
            piece = words[first : first + size]
            yield paragraph[0][piece[0].start() : piece[-1].end()]


def ingest(folder, index):
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in SUFFIXES and path.is_file()]
    if not paths:
        sys.exit(f"{folder} holds no {', '.join(SUFFIXES)} files: name a folder that does")
    with closing(sqlite3.connect(index)) as database, database:
        database.execute("BEGIN")
        database.execute("DROP TABLE IF EXISTS passages")
        database.execute(TABLE)
        for path in paths:
            source, text = path.relative_to(folder).as_posix(), path.read_text("utf-8-sig", "replace")
            database.executemany("INSERT INTO passages VALUES (?, ?)", ((source, piece) for piece in passages(text)))
    print(f"indexed {len(paths)} documents")


def opened(index):
    try:
        database = sqlite3.connect(f"{index.absolute().as_uri()}?mode=ro", uri=True)
        database.execute("SELECT 1 FROM passages LIMIT 1")
    except sqlite3.Error as error:
        sys.exit(f"{index} is no index ({error}): make one with ingest.py")
    return database


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("folder", type=Path, nargs="?")
    mode.add_argument("--list", action="store_true", help="print the index's passages")
    parser.add_argument("index", type=Path)
    options = parser.parse_args()
    if options.list:
        for source, text in opened(options.index).execute("SELECT source, text FROM passages ORDER BY rowid"):
            print(json.dumps({"source": source, "text": text}))
    else:
        ingest(options.folder, options.index)
