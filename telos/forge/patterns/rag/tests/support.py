"""The user's documents, with facts that are made up for each run so that no answer can be canned."""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

PRODUCT = Path(__file__).resolve().parents[1]
SPEC = json.loads((PRODUCT / "tests/spec.json").read_text(encoding="utf-8"))


def word():
    return "".join(random.choices("bdfgkmpvz", k=10))


def holds(text, words):
    return " ".join(words.lower().split()) in " ".join(text.lower().split())


def run(script, *arguments, given=""):
    command = [sys.executable, PRODUCT / script, *arguments]
    done = subprocess.run(command, input=given, capture_output=True, encoding="utf-8", timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Library:
    def __init__(self, scratch):
        self.folder, self.index = scratch / "documents", scratch / "index"
        if "folder" in SPEC:
            shutil.copytree(PRODUCT / "tests" / SPEC["folder"], self.folder)
        for document in SPEC.get("documents", []):
            self.add(document["name"], document["text"])

    def add(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(text.encode())

    def invent(self):
        """Adds more documents on one topic than a search returns, and gives a question on each."""
        topic, facts = word(), []
        for _ in range(SPEC["top_k"] + 5):
            thing, value, source = word(), word(), f"{word()}/{word()}.md"
            self.add(source, f"It was {word()} then.\nThe {topic} of\n{thing} is {value}. Nobody {word()} it.\n")
            question = f"What is the {topic} of {thing}?"
            facts.append({"question": question, "source": source, "answer": value, "thing": thing})
        return facts

    def ingest(self):
        """Gives the text of each document."""
        run("ingest.py", self.folder, self.index)
        paths = [p for p in self.folder.rglob("*") if p.suffix.lower() in (".md", ".rst", ".txt") and p.is_file()]
        return {path.relative_to(self.folder).as_posix(): path.read_text("utf-8-sig", "replace") for path in paths}

    def passages(self):
        return [json.loads(line) for line in run("ingest.py", "--list", self.index).split("\n")[:-1]]

    def ask(self, script, questions):
        lines = [" ".join((q if isinstance(q, str) else q["question"]).split()) + "\n" for q in questions]
        replies = [json.loads(line) for line in run(script, self.index, given="".join(lines)).split("\n")[:-1]]
        assert len(replies) == len(questions)
        return [(question, replies[number]) for number, question in enumerate(questions)]
