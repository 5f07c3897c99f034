import json
import random
import secrets
import sys
from functools import cache

from support import DERIVED, SPEC, call, new_session, page, run

EXAMPLES, THRESHOLD = DERIVED["examples"], SPEC["eval"]["threshold"]


def predicted(examples, texts):
    labels = json.loads(run(sys.executable, "classifier.py", given=json.dumps({"examples": examples, "texts": texts})))
    assert len(labels) == len(texts)
    return labels


@cache
def recomputed():
    pairs = []
    for fold in range(5):
        held = EXAMPLES[fold::5]
        guesses = predicted([e for n, e in enumerate(EXAMPLES) if n % 5 != fold], [e["text"] for e in held])
        pairs += zip([e["label"] for e in held], guesses, strict=True)
    truths = [truth for truth, _ in pairs]
    return {
        "examples": len(pairs),
        "threshold": THRESHOLD,
        "accuracy": round(sum(truth == guess for truth, guess in pairs) / len(pairs), 4),
        "recall": {label: round(pairs.count((label, label)) / truths.count(label), 4) for label in sorted(set(truths))},
    }


def test_the_accuracy_reaches_the_threshold():
    assert recomputed()["accuracy"] >= THRESHOLD, recomputed()


def test_the_scorecard_is_what_is_computed_again():
    assert json.loads(page("scorecard.json")) == recomputed(), f"the true scorecard is {json.dumps(recomputed())}"
    assert json.loads(run(sys.executable, "evaluate.py")) == recomputed()


def test_the_classifier_learns_from_what_it_is_given():
    """With the labels renamed, a classifier that has the spec's answers built in gets none right."""
    names = {example["label"]: secrets.token_hex(4) for example in EXAMPLES}
    renamed = [example | {"label": names[example["label"]]} for example in EXAMPLES]
    guesses = predicted(renamed, [example["text"] for example in renamed])
    assert sum(guess == e["label"] for guess, e in zip(guesses, renamed, strict=True)) / len(renamed) >= THRESHOLD


def test_the_app_serves_the_classifier_that_was_scored():
    by_label = {example["label"]: example["text"] for example in random.sample(EXAMPLES, len(EXAMPLES))}
    texts, token = [f"{text} {secrets.token_hex(4)}" for text in by_label.values()], new_session()
    served = [call("POST", "/api/suggest", {"text": text}, token).data.get("label") for text in texts]
    assert served == predicted(EXAMPLES, texts)
