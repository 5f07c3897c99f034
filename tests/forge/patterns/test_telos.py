import json

from products import PatternTests, pytest_generate_tests, run  # noqa: F401

OTHER = """
name = "release"

[[steps]]
id = "tool"
run = '''mkdir bin && printf '#!/bin/sh\\necho "héllo {{ x }}"\\n' > bin/hello && chmod +x bin/hello'''
writes = ["bin/hello"]
check = "bin/hello | grep -q llo"

[[steps]]
id = "archive"
needs = ["tool"]
run = "tar cf release.tar bin && cksum release.tar > SUMS"
writes = ["release.tar", "SUMS"]
check = "tar tf release.tar bin/hello && cksum release.tar | cmp - SUMS"
"""
STUBS = {
    "steps.json": "[]",
    "build.py": """\
import json, os, sys
from pathlib import Path
from telos.merkle_dag.hashing import public_key
seed, evidence = os.urandom(32), Path(sys.argv[1], ".telos")
Path(sys.argv[3]).write_text(seed.hex())
evidence.mkdir()
(evidence / "ledger.jsonl").write_text('{"signed": true}\\n')
(evidence / "plan.json").write_text("{}")
print(json.dumps({"signer": public_key(seed)}))
""",
    "verify.py": 'print(\'{"merge_status": "ready", "findings": []}\')\n',
}
BREAKS = {
    "test_the_ledger_signs_the_specs_steps_and_what_they_made": ("build.py", '"shell", artifacts,', '"shell", (),'),
    "test_a_step_that_fails_its_check_is_not_signed": ("build.py", '.outcome != "passed"', '.outcome == ""'),
    "test_a_step_that_writes_elsewhere_is_not_signed": ("build.py", "if path not in task.writes", "if False"),
    "test_a_check_that_proves_nothing_is_not_signed": ("build.py", '.outcome == "passed"', '.outcome == ""'),
    "test_honest_work_is_ready_wherever_it_is_copied": ("build.py", '("check",)', "()"),
    "test_a_changed_output_or_input_is_rejected": ("pipeline.py", "content_hash(data)", "content_hash(data.strip())"),
    "test_a_changed_mode_or_a_deleted_file_is_rejected": ("pipeline.py", "& 0o100", "& 0"),
    "test_an_added_file_is_rejected_even_beside_the_evidence": (
        "pipeline.py",
        "name not in (LEDGER, PLAN)",
        'not name.startswith(".telos/")',
    ),
    "test_damaged_evidence_is_rejected": ("verify.py", "[evidence], Facts({})", "[], Facts({})"),
    "test_work_signed_by_another_key_is_rejected": (
        "verify.py",
        "Signer(signer,",
        "Signer(min(evidence_in(folder).opened.history.signers),",
    ),
    "test_work_made_by_other_steps_is_rejected": ("verify.py", "if not is_ours(run.plan, steps):", "if False:"),
    "test_checks_run_again_and_only_on_signed_files": ("verify.py", 'untested.merge_status == "blocked"', "False"),
}
BAD_SPECS = {
    "steps[1].needs": ('needs = ["clean"]', 'needs = ["count"]'),
    "steps[0].writes": ('writes = ["clean.txt"]', 'writes = ["signups.txt"]'),
    "sample[0].path": ('path = "signups.txt"', 'path = "../signups.txt"'),
}


class TestTelos(PatternTests):
    name, other, stubs, breaks, bad_specs = "telos", OTHER, STUBS, BREAKS, BAD_SPECS

    def test_two_specs_give_two_working_products(self, products, tmp_path):
        mailing, release = products
        folder = tmp_path / "work"
        folder.mkdir()
        (folder / "signups.txt").write_text("A@example.org\na@example.org\n")
        signer = json.loads(run(mailing, "build.py", folder, "--key", tmp_path / "key").stdout)["signer"]
        assert (folder / "count.txt").read_text() == "1\n"
        assert [run(product, "verify.py", folder, "--signer", signer).returncode for product in products] == [0, 1]
        (tmp_path / "empty").mkdir()
        assert run(release, "build.py", tmp_path / "empty", "--key", tmp_path / "key").returncode == 0
        assert run(release, "verify.py", tmp_path / "empty", "--signer", signer).returncode == 0
