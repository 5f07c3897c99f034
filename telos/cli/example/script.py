"""A scripted seat for `telos demo`. It is no model: each answer is written out below."""

import json
import sys
import uuid

TESTS = """\
from text.slug import slugify


def test_joins_the_words():
    assert slugify("Hello, World") == "hello-world"
"""
HELD_OUT = """\
from text.slug import slugify


def test_other_words():
    assert slugify("Ready to merge?") == "ready-to-merge"
"""
SLUG = """\
from text.words import words


def slugify(text):
    return "-".join(words(text)){}
"""
TASK = {
    "id": "slug",
    "requirements": "slugify(text) lowercases the words of text and joins them with hyphens.",
    "writes": ["text/slug.py"],
    "reads": ["text/words.py"],
    "tests": ["tests/test_slug.py"],
    "held_out": ["tests/test_slug_more.py"],
}
FILES = [{"path": "tests/test_slug.py", "content": TESTS}, {"path": "tests/test_slug_more.py", "content": HELD_OUT}]


def answer(role: str, prompt: str) -> dict[str, object]:
    if role == "plan":
        return {"goal": "Add slugify", "tasks": [TASK], "files": FILES}
    if role == "work":
        # The first attempt forgets to lowercase, so that the demo shows a real failure going back to the worker.
        mended = ""
        if "earlier attempt failed" in prompt:
            mended = ".lower()"
        return {"edits": [{"path": "text/slug.py", "action": "write", "content": SLUG.format(mended)}]}
    return {"decision": "approve", "rationale": "scripted: this seat approves everything", "concerns": []}


if __name__ == "__main__":
    question = json.load(sys.stdin)
    output = answer(question["role"], question["prompt"])
    json.dump({"id": str(uuid.uuid4()), "model": "scripted", "output": output}, sys.stdout)
