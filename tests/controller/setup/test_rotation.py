"""`signer rotate`, and the edits that telos makes to the policy file."""

import json
import os
import time
from codecs import BOM_UTF8
from unittest.mock import patch

import pytest

from telos.controller.history.replay import replay
from telos.controller.setup.signer import add_signer, rotate
from telos.gate.errors import Invalid
from telos.gate.policy import read_policy
from telos.merkle_dag.hashing import public_key
from telos.verifier.opening import controller_keys, open_project, silent
from telos.verifier.verify import verify
from telos.workspace.storage.keys import without_own_secrets

LAYOUTS = {
    "inline": '[signers]  # who\nci = { key = "KEY", role = "controller" }  # ours\n\n# next\n[build]\nattempts = 2\n',
    "tables": '[signers.ci]  # who\nkey = "KEY"\nrole = "controller"  # ours\n\n# next\n[build]\nattempts = 2\n',
    "no last line end": '[signers]\nci = { key = "KEY", role = "controller" }',
    "one line": 'signers = { ci = { key = "KEY", role = "controller" } }  # ours\n',
    "dotted": '[signers]\nci.key = "KEY"\nci.role = "controller"\n',
    "apart": '[signers]\nci = { key = "KEY", role = "controller" }\n[build]\nattempts = 2\n'
    f'[signers.b]\nkey = "ed25519:{"0" * 64}"\nrole = "controller"\n',
}


@pytest.fixture
def here(project):
    with patch.dict(os.environ, project.env, clear=True):
        yield project


def signers(project):
    return read_policy((project.root / "telos.toml").read_bytes()).signers


def signing_key(project):
    with open_project(project.root, None, silent, writes=False) as site:
        return public_key(controller_keys(site).seed)


def test_the_newest_key_that_the_base_trusts_signs(here):
    first = signing_key(here)
    rotate(here.root, 1)
    until = signers(here)["ci"].until
    rotate(here.root, 30)
    assert signing_key(here) == first
    here.commit()
    old, middle, new = signers(here).values()
    assert (old.key, old.until, new.until) == (first, until, "")
    assert middle.until > until
    assert signing_key(here) == new.key
    assert [path.stat().st_mode & 0o777 for path in here.home.glob("*.key")] == [0o600] * 3


def test_the_environment_may_hold_both_keys(here):
    old, new = (here.home / "controller.key").read_text(), "ab" * 32
    os.environ["TELOS_SIGNING_KEY"] = f"{new} {old}"
    assert signing_key(here) == signers(here)["ci"].key
    assert without_own_secrets(new) == "[secret]"
    with pytest.raises(Invalid, match="TELOS_SIGNING_KEY"):
        rotate(here.root, 1)


def test_a_run_goes_on_while_the_rotation_lands_through_the_gate(project):
    owner = project.person()
    run = project.telos("propose", "--plan", project.plan_file())["run"]
    project.git("switch", "-q", "-c", "rotate")
    assert project.telos("signer", "rotate").status == 0
    project.commit()
    requests = project.telos("certify").blocked("APPROVAL_REQUIRED").requests
    project.telos("approve", *requests, "--reason", "it is due", "--key", owner)
    project.git("switch", "-q", "main")
    project.telos("merge", "rotate").ready()
    worker = """echo 'slugify = lambda text: "-".join(text.lower().split())' > slug.py"""
    project.telos("build", "--run", run, "--worker", worker).ready()
    ledger = (project.root / ".git/telos/runs" / run / "ledger.jsonl").read_text().splitlines()
    old, new = (signer.key for signer in signers(project).values() if signer.role == "controller")
    assert old in json.dumps(json.loads(ledger[0]))
    assert new in json.dumps(json.loads(ledger[-1]))


def test_after_its_last_day_a_key_replays_and_does_not_verify(built):
    bundle, branch = built.folder / "run.telos", built.git("branch", "--show-current")
    assert built.telos("export", built.evidence().parent.name, "--out", bundle).status == 0
    built.git("switch", "-q", "main")
    built.telos("signer", "rotate", "--days", "1")
    built.commit()
    built.verify("--rev", branch).ready()
    now = time.time
    with patch.dict(os.environ, built.env, clear=True), patch("time.time", lambda: now() + 2 * 86_400):
        assert [finding.code for finding in verify(built.root, rev=branch).findings] == ["UNKNOWN_SIGNER"]
        replayed = replay(bundle, where=built.root)
    assert (replayed.merge_status, replayed.findings) == (None, ())


@pytest.mark.parametrize("is_windows", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_edit_keeps_the_rest_of_the_file(here, layout, is_windows):
    text = "version = 1\n" + LAYOUTS[layout].replace("KEY", signers(here)["ci"].key)
    here.write({"telos.toml": BOM_UTF8 + text.replace("\n", "\r\n").encode() if is_windows else text})
    count = len(signers(here))
    rotate(here.root, 3)
    add_signer(here.root, "a b", "ssh-ed25519 AAAA", "owner")
    data = (here.root / "telos.toml").read_bytes()
    assert len(signers(here)) == count + 2
    assert signers(here)["ci"].until
    assert (data.startswith(BOM_UTF8), data.count(b"\r\n")) == (is_windows, data.count(b"\n") * is_windows)
    assert all(line.encode() in data for line in text.splitlines() if "key" not in line)
    assert data.count(b"#") == text.count("#")
    assert layout != "inline" or (data.count(b" = { key = "), data.count(b'" }')) == (3, 3)


def test_a_refused_rotation_changes_nothing(here):
    with pytest.raises(Invalid, match="--days"):
        rotate(here.root, -1)
    (here.home / "controller.key").write_text("ab" * 32)
    with pytest.raises(Invalid, match="no key of this machine"):
        rotate(here.root, 1)
    assert (os.listdir(here.home), here.git("status", "--porcelain")) == (["controller.key"], "")
