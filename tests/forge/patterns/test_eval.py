import json

import pytest
from products import PatternTests, pytest_generate_tests, run  # noqa: F401

OTHER = """
name = "spam"
dataset = "mail.csv"
input_field = "subject"
label_field = "kind"
metric = "accuracy"
threshold = 0.9
keywords = { "1" = ["prize"], "0" = ["lunch", "café"] }
"""
FILES = {
    "mail.csv": '\ufeffid,kind,subject\r\n1,1,"A prize, for ""you"""\r\n2,0,"Lunch\r\nat noon"\r\n3,0,CAFÉ?\r\n4,0,Prize day at school\r\n'
}
STUBS = {
    "metrics.py": """\
import json, sys
given = json.load(sys.stdin)
score = sum(a == b for a, b in zip(*given.values())) / len(given["truth"])
names = "accuracy macro_precision macro_recall macro_f1 weighted_f1 mcc"
print(json.dumps(dict.fromkeys(names.split(), score) | {"labels": {}}))
""",
    "evaluate.py": 'print(\'{"score": 0.93, "failures": []}\')\n',
}
BREAKS = {
    "test_the_metrics_agree_with_scikit_learn": (
        "metrics.py",
        "ratio(right[label], guessed[label])",
        "ratio(right[label], actual[label])",
    ),
    "test_they_agree_where_a_label_is_never_given_or_never_true": (
        "metrics.py",
        "sorted(actual | guessed)",
        "sorted(actual)",
    ),
    "test_the_report_agrees_with_scikit_learn_on_the_users_data": (
        "evaluate.py",
        "measure(truth, predicted)",
        "measure(truth[1:], predicted[1:])",
    ),
    "test_the_model_is_given_the_inputs_and_no_labels": (
        "evaluate.py",
        "predict(command, inputs)\n",
        "predict(command, examples())\n",
    ),
    "test_the_threshold_decides": ("evaluate.py", 'SETTINGS["threshold"]', "0"),
    "test_a_model_made_worse_is_caught": (
        "evaluate.py",
        'baseline - SETTINGS["max_drop"]',
        'baseline - 2 * SETTINGS["max_drop"]',
    ),
    "test_a_model_that_breaks_gets_no_score": ("evaluate.py", "check=True", "check=False"),
    "test_the_stand_in_follows_the_keywords_and_is_the_default": ("model.py", "text.casefold()", "text"),
}
BAD_SPECS = {
    "metric": ('"macro_f1"', '"vibes"'),
    "threshold": ("threshold = 0.7", "threshold = 70"),
    "dataset": ("max_drop = 0.05", 'dataset = "spec.toml"'),
}


class TestEval(PatternTests):
    name, other, other_files, stubs, breaks, bad_specs = "eval", OTHER, FILES, STUBS, BREAKS, BAD_SPECS

    def test_two_specs_give_two_working_products(self, products):
        tickets, spam = (json.loads(run(product, "evaluate.py").stdout) for product in products)
        assert (tickets["score"], tickets["failures"]) == (pytest.approx((6 / 7 + 4 / 5 + 1) / 3), [])
        assert (spam["score"], spam["failures"]) == (0.75, ["threshold"])
        assert spam["mistakes"] == [{"input": "Prize day at school", "truth": "0", "predicted": "1"}]
