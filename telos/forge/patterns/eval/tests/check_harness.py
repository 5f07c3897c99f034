import json
import random
import shlex
import sys
import uuid

from support import INPUTS, PRODUCT, SPEC, TRUTH, assert_agrees, run


def evaluate(folder, labels, *options, status=0):
    (folder / "labels").write_text(json.dumps(labels))
    model = shlex.join([sys.executable, "-SE", str(PRODUCT / "tests/recorded_model.py"), str(folder), str(status)])
    return run("evaluate.py", "--model", model, *options)


def report_of(done):
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == bool(report["failures"])
    return report


def spoiled(share):
    """The true labels, with that share of them swapped for another."""
    labels, pool = list(TRUTH), {*TRUTH} if len({*TRUTH}) > 1 else {*TRUTH, "other"}
    for number in random.sample(range(len(labels)), max(1, round(share * len(labels)))):
        labels[number] = random.choice(sorted(pool - {labels[number]}))
    return labels


def test_the_report_agrees_with_scikit_learn_on_the_users_data(tmp_path):
    labels = spoiled(0.4)
    report = report_of(evaluate(tmp_path, labels))
    assert_agrees(report["metrics"], TRUTH, labels)
    assert report["score"] == report["metrics"][SPEC["metric"]]
    rows = [{"input": INPUTS[n], "truth": TRUTH[n], "predicted": label} for n, label in enumerate(labels)]
    assert report["mistakes"] == [row for row in rows if row["truth"] != row["predicted"]]


def test_the_model_is_given_the_inputs_and_no_labels(tmp_path):
    evaluate(tmp_path, TRUTH)
    assert [json.loads(line) for line in (tmp_path / "given").read_bytes().splitlines()] == INPUTS


def test_the_threshold_decides(tmp_path):
    for labels in (TRUTH, *map(spoiled, (0.1, 0.3, 0.6, 1))):
        report = report_of(evaluate(tmp_path, labels))
        assert report["failures"] == ["threshold"] * (report["score"] < SPEC["threshold"] - 1e-9)
    assert report["failures"]


def test_a_model_made_worse_is_caught(tmp_path):
    baseline = tmp_path / "baseline.json"
    baseline.write_text(evaluate(tmp_path, TRUTH).stdout)
    assert report_of(evaluate(tmp_path, TRUTH, "--baseline", baseline))["failures"] == []
    assert "regression" in report_of(evaluate(tmp_path, spoiled(1), "--baseline", baseline))["failures"]
    labels = spoiled(0.2)
    report = report_of(evaluate(tmp_path, labels))
    for margin in (-0.001, 0.001):
        baseline.write_text(json.dumps(report | {"score": report["score"] + SPEC["max_drop"] + margin}))
        failures = report_of(evaluate(tmp_path, labels, "--baseline", baseline))["failures"]
        assert ("regression" in failures) == (margin > 0)


def test_a_model_that_breaks_gets_no_score(tmp_path):
    for labels, status in ((TRUTH, 1), (TRUTH[:-1], 0), (TRUTH * 2, 0), ([None, *TRUTH[1:]], 0)):
        done = evaluate(tmp_path, labels, status=status)
        assert (done.returncode, done.stdout) == (2, "")
    assert evaluate(tmp_path, TRUTH).returncode == 0


def test_the_stand_in_follows_the_keywords_and_is_the_default(tmp_path):
    def classify(texts):
        done = run("model.py", given="".join(json.dumps(text) + "\n" for text in texts))
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    keywords = SPEC["keywords"]
    texts = ["", *(f"{uuid.uuid4()} {word.upper()}" for words in keywords.values() for word in words)]
    for number, label in enumerate(classify(texts)):
        hits = {name: sum(w.casefold() in texts[number].casefold() for w in words) for name, words in keywords.items()}
        assert hits.get(label) == max(hits.values()) if any(hits.values()) else label == "unknown"
    assert report_of(run("evaluate.py")) == report_of(evaluate(tmp_path, classify(INPUTS)))
