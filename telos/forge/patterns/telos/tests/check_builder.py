from support import LEDGER, OUTPUTS, PLAN, SPEC, Work

from telos.gate.ledger.evidence import Evidence, Run
from telos.gate.ledger.history import History
from telos.merkle_dag.hashing import content_hash


def test_the_ledger_signs_the_specs_steps_and_what_they_made(tmp_path):
    work = Work(tmp_path).built()
    ledger, plan = ((work.folder / name).read_bytes() for name in (LEDGER, PLAN))
    run = Evidence(History(ledger).run, ledger, plan).opened
    assert isinstance(run, Run), run
    assert run.history.signers == {work.signer} and work.key.stat().st_mode & 0o077 == 0
    assert {task.id: (task.requirements, task.check[-1]) for task in run.plan.tasks} == {
        step["id"]: (step["run"], step["check"]) for step in SPEC["steps"]
    }
    on_disk = {path: content_hash((work.folder / path).read_bytes()) for path in (*work.inputs, *OUTPUTS)}
    assert {artifact.path: artifact.after.hash for artifact in run.artifacts} == on_disk


def assert_refused(scratch, **changes):
    Work(scratch / "sound", id="sound").built()
    work = Work(scratch / "faulty", **changes)
    assert work.build().returncode == 1 and not (work.folder / LEDGER).exists()


def test_a_step_that_fails_its_check_is_not_signed(tmp_path):
    assert_refused(tmp_path, run="touch made")


def test_a_step_that_writes_elsewhere_is_not_signed(tmp_path):
    assert_refused(tmp_path, run="echo 1 > made; echo 1 >> .note")


def test_a_check_that_proves_nothing_is_not_signed(tmp_path):
    assert_refused(tmp_path, check="true")
