import copy
import os
import shlex
import shutil

import pytest
from support import LEDGER, OUTPUTS, PLAN, Work, new_word

from telos.merkle_dag.hashing import public_key


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    return Work(tmp_path_factory.mktemp("honest")).built()


@pytest.fixture
def work(honest, tmp_path):
    own = copy.copy(honest)
    own.folder = shutil.copytree(honest.folder, tmp_path / "moved", symlinks=True)
    return own


def codes_with(work, path, change):
    file = work.folder / path
    data = file.read_bytes()
    file.write_bytes(change(data))
    codes = work.codes()
    file.write_bytes(data)
    return codes


def test_honest_work_is_ready_wherever_it_is_copied(work):
    assert work.codes() == set()


def test_a_changed_output_or_input_is_rejected(work):
    for path in (OUTPUTS[-1], ".note"):
        assert "ARTIFACT_MISMATCH" in codes_with(work, path, lambda data: data + b"\n")


def test_a_changed_mode_or_a_deleted_file_is_rejected(work):
    file = work.folder / OUTPUTS[0]
    file.chmod(file.stat().st_mode ^ 0o111)
    assert "ARTIFACT_MISMATCH" in work.codes()
    file.unlink()
    assert "ARTIFACT_MISMATCH" in work.codes()


def test_an_added_file_is_rejected_even_beside_the_evidence(work):
    (work.folder / ".telos" / new_word()).write_text("extra")
    assert "UNDECLARED_CHANGE" in work.codes()


def test_damaged_evidence_is_rejected(work):
    assert "BAD_SIGNATURE" in codes_with(work, LEDGER, lambda data: data.replace(b'".note"', b'".nota"'))
    assert "LEDGER_BROKEN" in codes_with(work, LEDGER, lambda data: b"".join(data.splitlines(True)[:-1]))
    assert "PLAN_TAMPERED" in codes_with(work, PLAN, lambda data: data.replace(b'"sh"', b'"true"'))
    shutil.rmtree(work.folder / ".telos")
    assert "MISSING_LEDGER" in work.codes()


def test_work_signed_by_another_key_is_rejected(work):
    work.signer = public_key(os.urandom(32))
    assert "UNKNOWN_SIGNER" in work.codes()


def test_work_made_by_other_steps_is_rejected(tmp_path):
    other = Work(tmp_path, id="other").built()
    other.options = []
    assert "PLAN_TAMPERED" in other.codes()


def test_checks_run_again_and_only_on_signed_files(tmp_path):
    flag = tmp_path / "flag"
    flag.touch()
    # The check uses the flag up, so it passes once for each time that the flag is set.
    work = Work(tmp_path, check=f"test -s made && rm {shlex.quote(str(flag))}").built()
    assert "TEST_FAILED" in work.codes()
    flag.touch()
    assert codes_with(work, "made", lambda data: data * 2) and flag.exists()
    assert work.codes() == set()
