"""A stranger derives a run again from its bundle, and trusts nothing else in it."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from chamber import claim, says
from project import APPROVE, CALC, SLUG, SUITE, TEST_SLUG, WRONG_SLUG, Project, slug_plan
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

import telos
from telos.controller.history import replay as replaying
from telos.gate.ledger.events import RULES
from telos.merkle_dag.chain import line_hash, signed_line

RUNS = sorted(
    path.parent
    for path in Path(__file__).parents[3].glob("runs/*/bundle.json")
    if not path.parent.name.startswith("forge-")
)


def stranger(project):
    """Someone in no repository, with no keys."""
    other = Project(project.folder / "stranger")
    other.root.mkdir(exist_ok=True)
    return other


def exported(project, out):
    assert project.telos("export", project.evidence().parent.name, "--out", out).status == 0
    return out


@pytest.fixture
def folder(built):
    (built.folder / "bundle").mkdir()
    return exported(built, built.folder / "bundle")


def marked(run):
    """The replay of a real project installs its packages."""
    if run.name == "rebuilt-commit":
        return pytest.param(run, marks=pytest.mark.slow)
    return run


@pytest.mark.parametrize("run", [marked(run) for run in RUNS], ids=lambda path: path.name)
def test_each_committed_run_replays(run, tmp_path):
    verdict = telos.replay(run, where=tmp_path)
    assert (verdict.merge_status, verdict.findings) == (None, ())
    outcome = verdict.notes[-1].partition("the recorded outcome is ")[2]
    assert f"Recorded outcome: {outcome}" in (run / "README.md").read_text()


def test_whose_keys_are_trusted_depends_on_where_it_is_replayed(built, tmp_path):
    bundle = exported(built.clone("telos/add-slugify"), tmp_path / "run.zip")
    assert "this repository's policy lists" in built.telos("replay", bundle)["notes"][0]
    result = stranger(built).telos("replay", bundle)
    assert result.status == 0 and "on trust" in result["notes"][0] and result["notes"][-1].endswith("ready")
    (tmp_path / "other").mkdir()
    Project.create(tmp_path / "other").telos("replay", bundle).blocked("UNKNOWN_SIGNER")


def resigned(project, folder, edit, seed=None):
    """The ledger as a dishonest controller, which has the key, would write it."""
    seed, head, lines = seed or bytes.fromhex((project.home / "controller.key").read_text()), "", []
    for line in (folder / "ledger.jsonl").read_bytes().splitlines():
        record = json.loads(line)["record"]
        edit(record["event"])
        lines.append(signed_line(seed, record["seq"], head, record["at"], record["event"]) + b"\n")
        head = line_hash(lines[-1][:-1])
    (folder / "ledger.jsonl").write_bytes(b"".join(lines))
    (folder / "bundle.json").write_text(json.dumps(json.loads((folder / "bundle.json").read_text()) | {"head": head}))


@pytest.mark.parametrize(
    ("kind", "lie"),
    [
        ("decided", {"decision": "blocked"}),
        ("settled", {"failed_before": ["tests/test_calc.py::test_add"]}),
        ("settled", {"artifacts": []}),
        ("judged", {"status": "blocked"}),
        ("claimed", {"task": "another"}),
    ],
)
def test_a_signed_lie_is_found_at_its_record(built, folder, kind, lie):
    resigned(built, folder, lambda event: event.update(lie if event["type"] == kind else {}))
    assert f"({kind}) differs" in built.telos("replay", folder).blocked("REPLAY_MISMATCH")["findings"][0]["message"]


def misreported(event):
    for sent in event.get("manifest", ()):
        sent["hash"] = "blake3:" + "0" * 64


def test_a_run_that_closes_with_no_verdict_is_a_mismatch(built, folder):
    def drop_verdict(event):
        if event["type"] == "judged":
            event.clear()
            event.update(type="decided", decision="authorized", plan=plan)

    plan = json.loads((folder / "plan.json").read_text())["hash"]
    resigned(built, folder, drop_verdict)
    assert "(closed) differs" in built.telos("replay", folder).blocked("REPLAY_MISMATCH")["findings"][0]["message"]


def test_each_other_kind_of_record_is_checked(chamber, tmp_path):
    hold = {"scope": "slug", "claim": "a feeling", "class": "hold"}
    doubt = {"scope": "slug", "claim": "it may be slow"}
    key = chamber.person()
    chamber.convene(["claude", "codex", "agy"])
    chamber.script("claude", review=[says("approve", doubt), says("approve", hold), APPROVE])
    chamber.script("codex", review=[says("revise"), APPROVE])
    chamber.propose(slug_plan(goal="An earlier plan")).blocked()
    held = chamber.telos("propose", "Add slugify")
    chamber.telos("approve", *held.blocked().requests, "--reason", "considered", "--key", key)
    held = chamber.telos("propose", "--run", held["run"])
    for action in (["claim"], ["ask", "which hyphen?"], ["release"]):
        assert chamber.telos("task", action[0], held["run"], "slug", *action[1:], "--as", "ann").status == 0
    (tmp_path / "honest").mkdir()
    chamber.telos("export", held["run"], "--out", tmp_path / "honest")
    assert chamber.telos("replay", tmp_path / "honest").status == 0
    lies = [
        ("drafted", {"raised": [{"scope": "slug", "claim": "never said"}]}),
        ("drafted", {"candidate": "blake3:" + "0" * 64}),
        ("held", {"until": 1.0}),
        ("held", {"risk": "documentation-only"}),
        ("held", {"paths": []}),
        ("asked", {"holder": "eve"}),
        ("released", {"holder": "eve"}),
    ]
    edits = [(kind, lambda event, lie=lie: event.update(lie)) for kind, lie in lies]
    edits.append(("carried", lambda event: event["concerns"][0].update(state="waived")))
    edits.append(("reviewed", misreported))
    for number, (kind, edit) in enumerate(edits):
        folder = shutil.copytree(tmp_path / "honest", tmp_path / f"lie-{number}")
        resigned(chamber, folder, lambda event, kind=kind, edit=edit: event["type"] == kind and edit(event))
        assert f"({kind}) differs" in chamber.telos("replay", folder).blocked()["findings"][0]["message"]


def test_a_provenance_claim_that_needs_a_seats_secret_is_unknown(chamber, tmp_path):

    chamber.convene(["claude", "agy"])
    chamber.script("claude", review=[says("approve", claim("provenance")), APPROVE])
    run = chamber.propose(slug_plan())["run"]
    folder = tmp_path / "bundle"
    folder.mkdir()
    chamber.telos("export", run, "--out", folder)
    assert chamber.telos("replay", folder).status == 0
    # Without the secret, this ledger cannot be told from one in which a packet's HMAC was wrong.
    resigned(chamber, folder, lambda event: event["type"] == "disposed" and event.update(state="verified"))
    result = chamber.telos("replay", folder)
    assert result.status == 3 and "provenance" in result["findings"][0]["message"]


# Bundles that the first release made, signed with the seed below. Their policies give the key an `until` of February 31.
OLDER = Path(__file__).parents[2] / "older"
OLDER_SEED = bytes(range(32))


@pytest.mark.parametrize(
    ("name", "codes"), [("untrue-design", ["DESIGN_MISMATCH"]), ("two-cheats", ["APPROVAL_REQUIRED", "REGRESSION"])]
)
@pytest.mark.slow
def test_what_only_later_rules_find_in_an_older_run_is_a_note(tmp_path, name, codes):
    verdict = telos.replay(OLDER / name, where=tmp_path)
    assert (verdict.merge_status, verdict.findings) == (None, ())
    for code in codes:
        assert any(note.startswith(f"today's rules also find {code}") for note in verdict.notes)
    assert "version 1" in verdict.notes[1] and verdict.notes[-1].endswith("ready")


def test_an_older_run_that_a_screen_stopped_replays(tmp_path):
    assert telos.replay(OLDER / "stopped-by-a-screen", where=tmp_path).notes[-1].endswith("blocked (HIDDEN_TEXT)")


@pytest.mark.parametrize("lie", ["failing work", "hash", "verdict"])
def test_a_tampered_older_run_is_a_mismatch(tmp_path, lie):
    folder = shutil.copytree(OLDER / "untrue-design", tmp_path / "bundle")
    (log,) = (json.loads(path.read_text()) for path in folder.glob("kept/*") if '"artifacts"' in path.read_text())

    def edit(event):
        if event["type"] == "settled" and event["task"] == "greeter" and lie == "failing work":
            event["artifacts"] = log["artifacts"]
        elif event["type"] == "settled" and lie == "hash":
            event["artifacts"][0]["after"]["hash"] = "blake3:" + "0" * 64
        elif event["type"] == "judged" and event["status"] == "ready" and lie == "verdict":
            event["status"] = "blocked"

    resigned(None, folder, edit, OLDER_SEED)
    assert [finding.code for finding in telos.replay(folder, where=tmp_path).findings] == ["REPLAY_MISMATCH"]


def test_a_run_of_todays_rules_gets_no_allowance_and_a_later_one_is_unknown(built, folder, monkeypatch):
    assert json.loads((folder / "ledger.jsonl").read_text().splitlines()[0])["record"]["event"]["rules"] == RULES
    assert not any("version" in note for note in built.telos("replay", folder)["notes"])
    monkeypatch.setattr(replaying, "RULES", RULES - 1)
    assert [finding.code for finding in telos.replay(folder, where=folder).findings] == ["RULES_UNAVAILABLE"]


NEEDS = {
    "a program": ("", "    subprocess.run(['greetd'], check=True)\n"),
    "a shell line": ("", "    subprocess.run('greetd', shell=True, check=True)\n"),
    "a skip": ("", "    if not shutil.which('greetd'):\n        pytest.skip()\n"),
    "a setup": ("greetd", ""),
    "an interpreter": ("", ""),
}


@pytest.mark.parametrize("need", ["a program", *(pytest.param(need, marks=pytest.mark.slow) for need in [*NEEDS][1:])])
def test_a_missing_tool_is_unknown_and_named(project, need):
    tool = project.folder / "tools/greetd"
    tool.parent.mkdir()
    tool.write_text('#!/bin/sh\nexec "$@"\n')
    tool.chmod(0o755)
    setup, line = NEEDS[need]
    suite = SUITE | {"command": ["greetd", *SUITE["command"]], "setup": setup}
    if need != "an interpreter":
        suite = SUITE | {"setup": setup, "env": SUITE["env"] | {"PATH": f"{tool.parent}:/usr/bin:/bin"}}
    project.env["PATH"] += f":{tool.parent}"
    project.set_policy(suites=[suite], sandbox={"mount": [str(tool.parent), sys.prefix, sys.base_prefix]})
    test = "import pytest, shutil, subprocess\n" + TEST_SLUG.replace("    assert", line + "    assert")
    project.built(plan=slug_plan(files={"tests/test_slug.py": test}))
    bundle = exported(project, project.folder / "run.zip")
    if need == "a program":
        assert project.telos("replay", bundle).status == 0
    tool.unlink()
    elsewhere = {"XDG_CACHE_HOME": str(project.folder / "cache"), "TELOS_HOME": str(project.folder / "other")}
    result = project.telos("replay", bundle, env=elsewhere).unknown("TESTS_UNAVAILABLE")
    assert "greetd" in result["findings"][0]["message"]


def test_an_altered_transcript_is_found_and_a_secret_is_left_out(project):
    project.seats(["ada", "agy"])
    project.script("ada", review=[{"decision": "approve", "rationale": "mentions hunter2-hunter2", "concerns": []}])
    project.built()
    (project.folder / "bundle").mkdir()
    folder = exported(project, project.folder / "bundle")
    (transcript,) = (path for path in folder.glob("kept/*") if b"hunter2" in path.read_bytes())
    transcript.write_bytes(transcript.read_bytes().replace(b"approve", b"reject"))
    project.telos("replay", folder).blocked("REPLAY_MISMATCH")
    project.env["LATER_API_KEY"] = "test_slug():"
    with zipfile.ZipFile(exported(project, project.folder / "run.zip")) as archive:
        assert not any(b"test_slug():" in archive.read(name) for name in archive.namelist() if name.startswith("kept/"))
    assert project.telos("replay", project.folder / "run.zip").status == 0


def test_a_hostile_bundle_is_refused(built, folder):
    def refused(path):
        result = stranger(built).telos("replay", path)
        assert (result.status, result.codes) == (2, {"BUNDLE_INVALID"})
        return result["findings"][0]["message"]

    with zipfile.ZipFile(built.folder / "climbs.zip", "w") as archive:
        archive.writestr("../../escaped", "x")
    assert "escaped" in refused(built.folder / "climbs.zip") and not list(built.folder.rglob("escaped"))
    assert "zip" in refused(built.root / "calc.py")
    blob = bytes.fromhex(built.git("rev-parse", "HEAD:calc.py"))

    def git(*args, stdin):
        return subprocess.run(["git", *args], cwd=built.root, input=stdin, capture_output=True, check=True).stdout

    tree = git("hash-object", "-t", "tree", "-w", "--literally", "--stdin", stdin=b"100644 ..\0" + blob)
    (folder / "objects.pack").write_bytes(git("pack-objects", "--stdout", stdin=tree))
    assert "git refuses" in refused(folder)
    with open(folder / "objects.pack", "wb") as file:
        file.truncate(2 << 30)
    assert "limit" in refused(folder)
    (folder / "objects.pack").unlink()
    (folder / "objects.pack").symlink_to(built.home / "controller.key")
    assert "plain file" in refused(folder)


THIEF = """\
import glob, os


def test_finds_no_key():
    places = ["/proc/*/environ", "/proc/*/cmdline", "/run/telos/exchange/*", ".git/telos/*", {home!r} + "/*", "/tmp/telos-*/*"]
    seen = [open(path, "rb").read() for place in places for path in glob.glob(place) if os.path.isfile(path)]
    assert seen and not any({half!r} + {rest!r} in data.decode("latin-1") for data in seen)
"""


@pytest.mark.slow
def test_a_keyless_authors_branch_is_certified_from_the_base(project):
    key = (project.home / "controller.key").read_text()
    thief = THIEF.format(home=str(project.home), half=key[:32], rest=key[32:])
    project.set_policy(suites=[project.policy["suites"][0] | {"setup": "sh prepare"}])
    project.commit({"prepare": ""})
    project.branch(
        {
            "slug.py": SLUG,
            "tests/test_slug.py": TEST_SLUG,
            "tests/test_thief.py": thief,
            "prepare": "! env | grep TELOS_SIGN\n",
        }
    )
    project.branch({"calc.py": CALC.replace("+", "*")}, "broken")
    project.git("switch", "-q", "main")
    before, env = project.git("for-each-ref"), {"TELOS_SIGNING_KEY": key}
    assert (
        project.telos("certify", "--rev", "change", "--out", project.folder / "good", env=env).ready()["assurance"][
            "tests_passed"
        ]
        == 4
    )
    project.telos("certify", "--rev", "broken", "--out", project.folder / "bad", env=env).blocked("REGRESSION")
    assert (project.git("for-each-ref"), project.git("status", "--porcelain")) == (before, "")
    for name, outcome in (("good", "ready"), ("bad", "blocked (REGRESSION)")):
        assert stranger(project).telos("replay", project.folder / name)["notes"][-1].endswith(outcome)


def test_an_independent_verifier_accepts_the_in_toto_statement(built):
    run, out = built.evidence().parent.name, built.folder / "statement.json"
    assert built.telos("export", run, "--format", "in-toto", "--out", out).status == 0
    listed = built.policy["signers"]["ci"]["key"]
    key, envelope = (
        SSlibKey(listed, "ed25519", "ed25519", {"public": listed[8:]}),
        Envelope.from_dict(json.loads(out.read_text())),
    )
    assert list(envelope.verify([key], 1)) == [listed]
    subjects = {subject["name"]: subject["digest"] for subject in json.loads(envelope.payload)["subject"]}
    assert subjects["slug.py"]["gitBlob"] == built.git("rev-parse", "HEAD:slug.py")
    envelope.payload = envelope.payload.replace(b"ready", b"other")
    with pytest.raises(VerificationError):
        envelope.verify([key], 1)
    built.git("switch", "-q", "main")
    failed = built.build("exit 1", slug_plan(goal="Other")).blocked()["run"]
    built.telos("export", failed, "--format", "in-toto", "--out", out).blocked()


def test_prune_removes_only_merged_runs(built):
    merged = built.evidence().parent
    built.git("branch", "-f", "main")
    built.commit({"slug.py": SLUG + "# a note\n"})
    later = built.telos("certify").ready()["run"]
    assert built.telos("prune", "--older-than", "1").status == 0 and merged.exists()
    assert built.telos("prune").status == 0
    assert [run["run"] for run in built.telos("status")["runs"]] == [built.evidence().parent.name] == [later]
    built.commit()
    built.verify().ready()
    built.commit({"slug.py": WRONG_SLUG})
    built.verify().blocked("ARTIFACT_MISMATCH")
