"""What is done to a branch after its build never passes."""

import json
import os
import shutil

import pytest
import tomli_w
from project import CALC, SLUG, TEST_SLUG, Project, slug_plan, slug_task

from telos.gate.ledger.stored import read_plan
from telos.merkle_dag.hashing import public_key
from telos.merkle_dag.lineage import hashed, plan_bytes


@pytest.mark.parametrize("committed", [True, False])
@pytest.mark.parametrize("path", ["slug.py", "tests/test_slug.py"])
@pytest.mark.parametrize("fault", ["edit", "delete", "chmod"])
def test_an_altered_artifact_blocks(built, fault, path, committed):
    target = built.root / path
    {
        "edit": lambda: target.write_text(target.read_text() + "# more\n"),
        "delete": target.unlink,
        "chmod": lambda: target.chmod(0o755),
    }[fault]()
    if committed:
        built.commit()
    (finding,) = built.verify().blocked("ARTIFACT_MISMATCH")["findings"]
    assert finding["path"] == path


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_is_told_to_overlook_blocks(built, flag):
    built.git("update-index", flag, "slug.py")
    built.write({"slug.py": SLUG.replace("-", "_")})
    built.verify().blocked("ARTIFACT_MISMATCH")
    built.verify("--rev", "HEAD").ready()


def test_a_replaced_object_does_not_hide_an_edit(built):
    honest = built.git("rev-parse", "HEAD:slug.py")
    built.commit({"slug.py": SLUG + "import os\n"})
    built.git("replace", built.git("rev-parse", "HEAD:slug.py"), honest)
    built.verify("--rev", "HEAD").blocked("ARTIFACT_MISMATCH")


@pytest.mark.parametrize(
    "files",
    [
        {"extra.py": ""},
        {"calc.py": CALC + "\n"},
        {".gitignore": None},
        {".telos/runs/notes.py": ""},
        {".telos/.gitattributes": "* -diff\n"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_any_other_change_blocks(built, files):
    built.commit(files)
    assert built.verify().blocked("UNDECLARED_CHANGE")["findings"][0]["path"] in files


@pytest.mark.parametrize("rehashed", [False, True])
def test_an_edited_plan_blocks(built, rehashed):
    from msgspec.structs import replace

    path = built.evidence("plan.json")
    plan = read_plan(path.read_bytes())
    weaker = hashed(plan, [replace(plan.tasks[0], tests=(), proof="preserve")])
    path.write_bytes(plan_bytes(weaker) if rehashed else path.read_bytes().replace(b"joins", b"drops"))
    built.verify().blocked("PLAN_TAMPERED")


LEDGER_FAULTS = {
    "edited": (lambda lines: [line.replace(b"Add slugify", b"Add nothing") for line in lines], "BAD_SIGNATURE"),
    "dropped": (lambda lines: lines[:2] + lines[3:], "LEDGER_BROKEN"),
    "reordered": (lambda lines: [lines[0], lines[2], lines[1], *lines[3:]], "LEDGER_BROKEN"),
    "duplicated": (lambda lines: [*lines, lines[-1]], "LEDGER_BROKEN"),
    "added": (lambda lines: [*lines, b"{}\n"], "LEDGER_BROKEN"),
    "cut": (lambda lines: lines[:-1], "LEDGER_BROKEN"),
    "emptied": (lambda lines: [], "MISSING_LEDGER"),
}


@pytest.mark.parametrize("fault", LEDGER_FAULTS)
def test_a_damaged_ledger_blocks(built, fault):
    damage, code = LEDGER_FAULTS[fault]
    built.evidence().write_bytes(b"".join(damage(built.evidence().read_bytes().splitlines(keepends=True))))
    built.verify().blocked(code)


@pytest.mark.parametrize("name", ["ledger.jsonl", "plan.json"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"null\n", "null"), (b'{"a": 1, "a": 2}\n', "duplicate key"), (b"[" * 100_000 + b"\n", "nests deeper")],
    ids=["null", "duplicate", "deep"],
)
def test_malformed_evidence_is_refused_by_name(built, name, content, cause):
    built.evidence(name).write_bytes(content)
    (finding,) = built.verify().blocked()["findings"]
    assert name in finding["message"] and cause in finding["message"]


def test_gigabytes_of_ledger_are_refused_unread(built):
    os.truncate(built.evidence(), 8 << 30)
    assert "larger than the limit" in built.verify().blocked("LEDGER_BROKEN")["findings"][0]["message"]


def test_a_signer_that_the_branch_adds_is_not_trusted(built):
    built.git("switch", "-q", "-c", "rogue", "main")
    seed = os.urandom(32)
    built.set_policy(signers={"rogue": {"key": public_key(seed), "role": "controller"}})
    env = {"TELOS_SIGNING_KEY": seed.hex()}
    built.telos("certify", env=env).blocked("UNKNOWN_SIGNER")
    built.git("branch", "own-base")
    branch = built.build(None, None, "--base", "own-base", env=env).ready()["branch"]
    built.verify("--rev", branch).blocked("UNKNOWN_SIGNER")


def test_a_signer_that_the_base_has_revoked_is_not_trusted(built):
    built.git("switch", "-q", "main")
    built.set_policy(signers={"new": {"key": public_key(os.urandom(32)), "role": "controller"}})
    built.verify("--rev", "telos/add-slugify").blocked("UNKNOWN_SIGNER")


def test_a_wrong_seat_secret_fails_the_packets(built):
    built.verify(env={"TELOS_SECRET_AGY": "not the secret"}).blocked("NOT_AUTHORIZED")


def test_evidence_for_another_change_blocks(built):
    built.git("switch", "-q", "-c", "other", "main")
    built.git("checkout", "telos/add-slugify", "--", ".telos")
    built.commit({"other.py": ""})
    built.verify().blocked("ARTIFACT_MISMATCH", "UNDECLARED_CHANGE")


@pytest.mark.parametrize("keep_evidence", [False, True])
def test_a_run_that_was_merged_and_reverted_is_spent(built, keep_evidence):
    built.git("switch", "-q", "main")
    built.git("merge", "-q", "--squash", "telos/add-slugify")
    built.commit()
    built.git("rm", "-rq", "slug.py", "tests/test_slug.py", *([] if keep_evidence else [".telos"]))
    built.commit()
    built.git("switch", "-q", "-c", "again")
    built.git("revert", "--no-edit", "HEAD")
    built.verify().blocked("MISSING_LEDGER" if keep_evidence else "STALE_LINEAGE")


def test_merged_evidence_may_be_pruned_whole_and_not_altered(built):
    built.git("branch", "-f", "main")
    built.evidence().write_bytes(built.evidence().read_bytes() + b"\n")
    built.verify().blocked("UNDECLARED_CHANGE")
    built.evidence().unlink()
    built.verify().blocked("UNDECLARED_CHANGE")
    shutil.rmtree(built.root / ".telos/runs")
    built.verify().ready()


def test_a_change_that_fails_on_the_moved_base_blocks(built):
    built.git("switch", "-q", "main")
    built.commit(
        {"tests/test_names.py": "import os\n\n\ndef test_no_slug():\n    assert not os.path.exists('slug.py')\n"}
    )
    built.verify("--rev", "telos/add-slugify").blocked("REGRESSION")
    built.commit({"slug.py": "other = 1\n"})
    built.verify("--rev", "telos/add-slugify").blocked("MERGE_CONFLICT")


def test_a_change_with_no_evidence_blocks(project):
    project.branch({"slug.py": SLUG, "tests/test_slug.py": TEST_SLUG})
    project.verify().blocked("MISSING_LEDGER")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        *(
            ({"tasks": [slug_task(writes=[path])]}, path)
            for path in ("../x", "/etc/x", ".git/hooks/x", ".GIT/x", "a/.git/x", ".telos/x", "*.py")
        ),
        ({"tasks": [slug_task(needs=["two"]), slug_task(id="two", needs=["slug"])]}, "cycle"),
        ({"tasks": [slug_task(), slug_task()]}, "duplicate id"),
        ({"tasks": []}, "no tasks"),
        ({"tasks": [slug_task(wrties=[])]}, "'writes'"),
        ({"files": [{"path": "tests/test_slug.py", "from": "../../../etc/passwd"}]}, "not beside the plan"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_invalid_plan_is_refused_by_name(built, change, named):
    result = built.build("true", slug_plan() | change)
    assert (result.status, result["merge_status"], result.codes) == (2, "error", {"PLAN_INVALID"})
    assert named in result["findings"][0]["message"]
    assert len(built.telos("status")["runs"]) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version = 1\nversion = 1\n", "not valid TOML"),
        ("version = 1\n[signers]\n[councel]\n", "'council'"),
        ("x = " + "[" * 5000, "nests deeper"),
    ],
    ids=["duplicate", "misspelt", "deep"],
)
def test_an_invalid_policy_is_unknown_and_says_why(built, text, cause):
    built.git("switch", "-q", "main")
    built.commit({"telos.toml": text})
    assert cause in built.verify("--rev", "telos/add-slugify").unknown("NO_POLICY")["findings"][0]["message"]


def test_an_ambiguous_base_is_refused(built):
    built.git("tag", "main", "HEAD")
    result = built.verify()
    assert result.status == 2 and "ambiguous" in result.stdout
    assert built.telos("verify").ready()["run"]


@pytest.mark.parametrize("options", [("--depth", "1"), ("--depth", "1", "--no-single-branch"), ("--single-branch",)])
def test_a_clone_without_the_base_is_unknown(built, options):
    clone = built.clone("telos/add-slugify", *options)
    assert "git fetch" in clone.telos("verify").unknown("HISTORY_UNAVAILABLE")["findings"][0]["remedy"]


def test_a_policy_and_a_plan_saved_on_windows_give_the_same_plan(tmp_path):
    project = Project.create(tmp_path)

    def windows(value):
        return b"\xef\xbb\xbf" + value.replace("\n", "\r\n").encode()

    clean = project.telos("propose", "--plan", project.plan_file())
    project.commit({"telos.toml": windows(tomli_w.dumps(project.policy))})
    for name, text in (
        ("p.toml", tomli_w.dumps(slug_plan(), multiline_strings=True)),
        ("p.json", json.dumps(slug_plan(), indent=1)),
    ):
        (tmp_path / name).write_bytes(windows(text))
        result = project.telos("propose", "--plan", tmp_path / name)
        assert (result.status, result["plan_hash"]) == (0, clean["plan_hash"])
