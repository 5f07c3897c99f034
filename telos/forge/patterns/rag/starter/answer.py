"""Answers with sentences from the documents, or declines."""

import re
import sqlite3
from contextlib import closing

from ingest import TABLE
from search import search, serve, terms

QUOTES = 3


def evidence(passage, wanted):
    """The fewest sentences that hold the wanted terms, in their order, and how many of the terms they hold."""
    sentences = re.split(r"(?<=[.!?])\s+|\n\s*\n|\n(?=\s*[-*|])", passage)
    held = [set() for _ in sentences]
    # A table of its own stems the words exactly as the index does.
    with closing(sqlite3.connect(":memory:")) as scratch:
        scratch.execute(TABLE)
        scratch.executemany("INSERT INTO passages VALUES (?, ?)", enumerate(sentences))
        for term in wanted:
            for (number,) in scratch.execute("SELECT source FROM passages WHERE passages MATCH ?", (term,)):
                held[number].add(term)
    chosen, found = set(), set()
    for _ in range(QUOTES):
        best = max(range(len(held)), key=lambda number: (len(held[number] - found), len(sentences[number])))
        if held[best] - found:
            chosen.add(best)
            found |= held[best]
    return [sentences[number] for number in sorted(chosen)], len(found)


def compose(question, citations):
    """Stands in for a model: it joins the quotes."""
    return " ".join(word for citation in citations for word in citation["quote"].split())


def answer(database, question):
    wanted = terms(question)
    candidates = [(passage["source"], *evidence(passage["text"], wanted)) for passage in search(database, question)]
    source, quotes, found = max(candidates, key=lambda candidate: candidate[2], default=("", [], 0))
    if found <= len(wanted) / 2:
        return {"answer": None, "citations": []}
    citations = [{"source": source, "quote": quote} for quote in quotes]
    return {"answer": compose(question, citations), "citations": citations}


if __name__ == "__main__":
    serve(answer)
