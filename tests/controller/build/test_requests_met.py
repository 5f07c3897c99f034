"""A build delivers what was asked, as a pull request. The seats are scripted."""

import io
import json
import os
import sys
from pathlib import Path
from unittest.mock import patch

from chamber import edits, says
from project import APPROVE, CALC, SLUG, TEST_CALC, TEST_SLUG, slug_plan, slug_task

from telos.cli.questions import with_answers
from telos.gate.codes import Code
from telos.gate.verdict import Finding, Verdict

REQUEST = "Add slugify, and also transliterate accents"
ANSWERED = {"asked": "Add slugify", "task": "slug", "test": "tests/test_slug.py::test_slug"}
LEFT_OUT = {"asked": "transliterate accents", "left_out": "it needs a new dependency"}


def test_every_seat_sees_the_request_and_what_is_left_out_needs_a_yes(chamber):
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    chamber.script("claude", plan=[slug_plan(asks=[ANSWERED, LEFT_OUT])])
    stopped = chamber.telos("build", f"{REQUEST}, with {secret}").unknown("QUESTION")
    assert "transliterate accents (because: it needs a new dependency)" in stopped["findings"][0]["message"]
    chamber.telos("build", "--run", stopped["run"], "--answer", "no, do that too").unknown("QUESTION")
    assert "no, do that too" in chamber.calls("claude", "plan")[1]
    assert chamber.counts() == {"claude": 2}

    shown = chamber.plain("build", "--run", stopped["run"], "--answer", "Yes").stdout
    assert shown.startswith(f"You asked:\n    | {REQUEST}")
    for text in ("proven by tests/test_slug.py::test_slug", "accents: LEFT OUT", "└─ slug", "Time: ", "Ready: "):
        assert text in shown
    prompts = [chamber.calls("claude", role)[-1] for role in ("review", "work", "breakout")]
    assert len({prompt[: prompt.index(REQUEST)] for prompt in prompts}) == 1
    assert not any(secret in prompt for prompt in chamber.calls("claude"))
    assert "Left out:\n- transliterate accents" in chamber.git("log", "-1", "--format=%B", "telos/add-slugify")
    chamber.plain("export", stopped["run"], "--out", chamber.folder / "run")
    assert chamber.telos("replay", chamber.folder / "run").status == 0


def test_a_planners_question_stops_the_run_after_one_call_and_the_answer_goes_on(chamber):
    chamber.script("claude", plan=[{"questions": ["Better in which way?"]}, slug_plan()])
    stopped = chamber.telos("build", "make the cache better").unknown("QUESTION")
    run = stopped["run"]
    shown = chamber.plain("build", "--run", run)
    assert (shown.status, chamber.counts()) == (3, {"claude": 1})
    assert "| Better in which way?" in shown.stdout and f"--run {run} --answer" in shown.stdout
    assert chamber.telos("build", "--run", run, "--answer", " ").status == 2

    assert chamber.telos("propose", "--run", run, "--answer", "with slugs as keys")["decision"] == "authorized"
    assert all("with slugs as keys" in prompt for prompt in chamber.calls("claude")[1:])
    assert chamber.telos("build", "--run", run, "--answer", "again").status == 2


def test_at_a_terminal_the_user_answers_until_nothing_is_asked(capsys):
    def asking(question):
        return Verdict(merge_status="unknown", run="r", findings=(Finding(Code.QUESTION, f"more\n{question}", ""),))

    later = {"one": asking("And?"), "two": Verdict(merge_status="ready")}
    typed = io.StringIO("one\ntwo\n")
    typed.isatty = lambda: True
    with patch.object(sys, "stdin", typed), patch.object(sys.stdout, "isatty", lambda: True):
        verdict = with_answers(asking("Why?"), lambda _, answer: later[answer], as_json=False)
    assert verdict.merge_status == "ready"
    assert "| And?" in capsys.readouterr().out


def test_the_formatter_runs_on_tests_and_work_and_the_linter_holds(chamber):
    chamber.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{chamber.env['PATH']}"
    tox = "[testenv:lint]\ndeps = ruff\ncommands =\n    ruff check .\n    ruff format --check .\n"
    chamber.commit({"tox.ini": tox, "ruff.toml": "lint.select = ['F']\n", "untidy.py": "a  =  1\n"})
    undefined = "\n\ndef unused():\n    return nowhere\n"
    untidy = TEST_SLUG.replace('"', "'")
    task = slug_task(writes=["slug.py", "untidy.py"])
    plans = [slug_plan([task], {"tests/test_slug.py": text}) for text in (untidy + undefined, untidy)]
    code = SLUG.replace('"', "'")
    work = [edits({"slug.py": code + undefined, "untidy.py": "a  =  2\n"}), edits({"slug.py": code})]
    chamber.script("claude", plan=plans, work=work)
    branch = chamber.telos("build", REQUEST).ready()["branch"]
    assert all("Undefined name `nowhere`" in chamber.calls("claude", role)[1] for role in ("plan", "work"))
    built = [chamber.git("show", f"{branch}:{path}") for path in ("slug.py", "tests/test_slug.py", "untidy.py")]
    assert built == [SLUG.strip(), TEST_SLUG.strip(), "a  =  2"]


def test_a_mended_test_is_shown_as_a_diff_with_its_reason(chamber):
    wrong = slug_plan(files={"tests/test_slug.py": TEST_SLUG.replace('"a-b"', '"a_b"')})
    chamber.script("claude", plan=[wrong, slug_plan(reason="slugs use hyphens")], work=[{"give_up": "a_b is wrong"}])
    (finding,) = chamber.telos("build", REQUEST).blocked("APPROVAL_REQUIRED")["findings"]
    rows = finding["output"].splitlines()
    assert "The planner's reason: slugs use hyphens" in rows
    assert [row[0] + row[-5:] for row in rows if "slugify(" in row] == ['-"a_b"', '+"a-b"']
    assert "git show" not in finding["output"]


def test_reviewers_read_the_code_and_their_doubts_stand_beside_the_verdict(chamber):
    hidden = "from slug import slugify\n\n\ndef test_more():\n    assert slugify('Hidden Words') == 'hidden-words'\n"
    files = {"tests/test_slug.py": TEST_SLUG, "tests/test_more.py": hidden}
    looking = {"read": ["calc.py::add", "tests/test_more.py", "::test_more"], "search": ["hidden-w"]}
    doubt = {"scope": "slug", "claim": "I could not check Unicode"}
    chamber.script(
        "claude",
        plan=[slug_plan([slug_task(held_out=["tests/test_more.py"])], files)],
        review=[looking, says("approve", doubt)],
        work=[looking, edits({"slug.py": SLUG})],
        breakout=[looking, APPROVE],
    )
    shown = chamber.plain("build", REQUEST).stdout
    assert "Open concern (medium) of claude on slug: I could not check Unicode" in shown
    assert "in 7 calls" in shown and "Ready: " in shown
    for role in ("review", "work", "breakout"):
        before, after = chamber.calls("claude", role)
        assert "return a + b" not in before and "return a + b" in after
        assert ("Hidden Words" in after) == (role == "review")


def test_a_small_edit_of_a_long_file_costs_little_and_a_follow_up_joins_its_branch(chamber):
    filler = "".join(
        f"def other_{n}(x):\n    '''{'Long words. ' * 12}'''\n    return x + {n}\n\n\n" for n in range(200)
    )
    chamber.commit({"big.py": f"{filler}def clamp(x):\n    return x\n"})
    chamber.git("config", "user.name", "Ana")
    chamber.env.pop("GIT_AUTHOR_NAME", None)
    test = "from big import clamp\n\n\ndef test_clamp():\n    assert (clamp(-1), clamp(0), clamp(1)) == (0, 0, 1)\n"
    task = {
        "id": "clamp",
        "requirements": "`clamp` is never negative",
        "writes": ["big.py"],
        "tests": ["tests/test_c.py"],
    }
    asks = [{"asked": "Clamp at zero", "task": "clamp", "test": "tests/test_c.py"}]
    plan = slug_plan([task], {"tests/test_c.py": test}, asks=asks, goal="Clamp at zero\n\nAs @all <b>said</b> in #1.")
    edit = {"path": "big.py", "action": "replace", "find": "    return x\n", "content": "    return max(x, 0)\n"}
    work = [{"edits": [edit]}, edits({"slug.py": SLUG})]
    chamber.script("claude", plan=[{"read": ["big.py"]}, plan, slug_plan()], work=work)
    branch = chamber.telos("build", "Clamp at zero in `clamp`").ready()["branch"]
    assert sum(map(len, chamber.calls("claude"))) < 50_000
    assert all("def clamp(x):" in prompt for prompt in chamber.calls("claude")[1:])
    sizes = chamber.git("ls-tree", "-r", "--format=%(objectsize)", branch, ".telos")
    assert sum(map(int, sizes.split())) < 10_000
    author, message = chamber.git("log", "-1", "--format=%an%n%B", branch).split("\n", 1)
    assert author == "Ana" and message.startswith("Clamp at zero\n\nAs @all")

    assert chamber.telos("build", "--continue", "Add slugify").status == 2
    chamber.git("switch", "-q", branch)
    (chamber.root / "calc.py").write_text("# not committed\n")
    assert chamber.telos("build", "--continue", "Add slugify").ready()["branch"] == branch
    assert (chamber.root / "slug.py").exists() and (chamber.root / "calc.py").read_text() == "# not committed\n"
    assert "def clamp" not in chamber.calls("claude", "review")[-1] + chamber.calls("claude", "breakout")[-1]
    text = chamber.plain("report", "--markdown").stdout
    assert text.startswith("# Clamp at zero\n\nAs `@all` \\<b\\>said\\</b\\> in `#1`.")
    assert "# Follow-up: Add slugify" in text and "Recorded verdict: ready" in text


def test_a_seat_with_no_price_is_not_shown_as_free(chamber):
    reply = json.dumps({"id": "r-1", "model": "m", "output": {"questions": ["Why?"]}})
    chamber.convene(["own", "agy"], seats={"own": {"provider": "command", "command": ["echo", reply]}})
    shown = chamber.plain("build", REQUEST).stdout
    assert "Cost: not known, since no price is set for own." in shown and "$0" not in shown


def test_a_plan_adds_its_tests_to_the_end_of_an_existing_file(chamber):
    chamber.commit({"tests/test_calc.py": TEST_CALC.replace("\n", "\r\n").encode()})
    added = "\n\ndef test_none():\n    assert add(None, 1) == 1\n"
    task = slug_task(writes=["calc.py"], tests=["tests/test_calc.py::test_none"])
    plan = slug_plan([task]) | {"files": [{"path": "tests/test_calc.py", "content": added, "append": True}]}
    chamber.script("claude", plan=[plan], work=[edits({"calc.py": CALC.replace("a + b", "(a or 0) + b")})])
    chamber.git("switch", "-q", chamber.telos("build", "Take None as 0").ready()["branch"])
    assert (chamber.root / "tests/test_calc.py").read_bytes() == (TEST_CALC + added).replace("\n", "\r\n").encode()
    for role in ("work", "breakout"):
        assert (
            "test_none" in chamber.calls("claude", role)[0] and "test_add_zero" not in chamber.calls("claude", role)[0]
        )


def test_work_that_keeps_a_linter_from_starting_is_not_ready(chamber):
    chamber.commit({"Makefile": "lint:\n\tsh lint.sh\n", "lint.sh": "[ ! -e slug.py ] || exit 127\n"})
    (finding,) = chamber.telos("build", REQUEST).unknown("TESTS_UNAVAILABLE")["findings"]
    assert "`sh lint.sh` runs before this change" in finding["message"]
