import json
import random

from support import TRUTH, assert_agrees, run


def check(truth, predicted):
    done = run("metrics.py", given=json.dumps({"truth": truth, "predicted": predicted}))
    assert done.returncode == 0, done.stderr
    assert_agrees(json.loads(done.stdout), truth, predicted)


def test_the_metrics_agree_with_scikit_learn():
    skewed = random.choices("abcde", weights=[20, 8, 4, 2, 1], k=300)
    for truth in (TRUTH, skewed, random.choices("xy", k=50)):
        for noise in (0.2, 0.9):
            check(truth, [random.choice(truth) if random.random() < noise else label for label in truth])


def test_they_agree_where_a_label_is_never_given_or_never_true():
    for predicted in ("aaaa", "bbaa", "aazz", "zzzz"):
        check(list("aabb"), list(predicted))
    check(list("aaaa"), list("aaab"))
