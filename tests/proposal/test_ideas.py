"""From an idea to a branch: the planner, the workers and their corrections. The seats are scripted."""

import re
import threading

import pytest
from chamber import authorized, claim, edits, says
from project import APPROVE, SLUG, TEST_SLUG, WRONG_SLUG, slug_plan, slug_task
from standin import Fault

from telos.merkle_dag import limits

IDEA = "Add a slugify function"


def checked_task(name, **more):
    return {"id": name, "requirements": f"write {name}", "writes": [name], "check": ["test", "-f", name]} | more


def task_of(prompt):
    return re.search(r"Your task, (\S+):", prompt)[1]


@pytest.mark.parametrize(("seat", "api"), [("claude", "anthropic"), ("codex", "openai"), ("gemini", "gemini")])
def test_one_vendors_key_takes_an_idea_through_a_revision_and_a_correction(chamber, seat, api):
    key = f"{api.upper()}_API_KEY"
    chamber.env = {name: value for name, value in chamber.env.items() if name == key or not name.endswith("_API_KEY")}
    chamber.convene([seat, "agy"], ["grok"])
    chamber.script(
        seat,
        plan=[slug_plan(), slug_plan([slug_task(requirements="split on any white space")])],
        review=[says("revise", required_edits=["say what a word is"]), APPROVE],
        work=[edits({"slug.py": WRONG_SLUG}), edits({"slug.py": SLUG})],
    )
    result = chamber.telos("build", IDEA).ready()
    assert {call.api for call in chamber.server.calls} == {api}
    assert (result["assurance"]["model_reviewers"], result["assurance"]["breakout"]) == ([seat], seat)
    assert "say what a word is" in chamber.calls(seat, "plan")[1]
    assert "say what a word is" not in chamber.calls(seat, "review")[1]
    assert "attempt 2 of 3, since tests/test_slug.py::test_slug does not pass" in result.stderr
    assert "assert 'A B' == 'a-b'" in chamber.calls(seat, "work")[1]
    assert [event["decision"] for event in chamber.events(result["run"], "decided")] == ["revise", "authorized"]
    assert chamber.git("show", f"{result['branch']}:slug.py") == SLUG.strip()
    assert chamber.counts() == {seat: 7}


def test_with_no_key_an_idea_is_told_what_works_without_one(chamber):
    del chamber.env["ANTHROPIC_API_KEY"]
    assert "--plan FILE" in chamber.telos("build", IDEA).unknown("SEAT_UNAVAILABLE")["findings"][0]["remedy"]


def test_the_planner_finds_its_way_in_a_repository_far_larger_than_a_prompt(chamber):
    files = {f"pkg/area{a}/module_number_{m}.py": "filler = 1\n" * 40 for a in range(40) for m in range(30)}
    large = "".join(f"line_{n} = 'needle'\n" if n == 4000 else f"line_{n} = 0\n" for n in range(1, 5001))
    chamber.write(files | {"pkg/large.py": large, "AGENTS.md": "Use tabs.\n" * 3000})
    chamber.convene(["claude", "agy"], seats={"claude": {"prompt_chars": 12_000}})
    chamber.script(
        "claude",
        plan=[
            {"search": ["needle", "filler"], "read": ["pkg/area7/"]},
            {"read": ["pkg/large.py", "calc.py", "absent.py"]},
            {"read": ["pkg/large.py:4000"]},
            slug_plan(),
        ],
    )
    authorized(chamber.telos("propose", IDEA))
    first, found, read, rest = prompts = chamber.calls("claude", "plan")
    assert max(map(len, prompts)) <= 12_000
    assert all(text in first for text in ("pkg/area7/ (30 files)", "Use tabs.", "-m pytest"))
    assert "pkg/large.py:4000:line_4000" in found and "pkg/area7/module_number_29.py" in found
    assert "return a + b" in read and "no such file" in read and "`pkg/large.py:FROM-TO`" in read
    assert "line_4001 = 0" in rest and re.search(r"read `pkg/large.py:\d+`", rest)


def test_an_invalid_plan_goes_back_with_all_of_its_errors(chamber):
    tasks = [slug_task(needs=["ghost"]), checked_task("../out"), checked_task("calc.py"), checked_task("calc.py")]
    tasks[1]["id"] = "out"
    invalid = slug_plan(tasks, {"tests/test_slug.py": "def test_slug():\n    pass\n"})
    chamber.script("claude", plan=[slug_plan([slug_task(id="two words")]), invalid, slug_plan()])
    authorized(chamber.telos("propose", IDEA, "--protect", "calc.py"))
    _, misfit, errors = chamber.calls("claude", "plan")
    assert "'two words' does not match" in misfit
    for error in ("'ghost', which is no task", "leaves the repo", "duplicate id", "assert nothing", "be left alone"):
        assert error in errors


@pytest.mark.parametrize("answer", [{"read": ["calc.py"]}, {}])
def test_a_planner_that_never_gives_a_plan_ends_as_unknown(chamber, answer):
    chamber.script("claude", plan=[answer])
    assert "no valid plan" in chamber.telos("build", IDEA).unknown("SEAT_UNAVAILABLE")["findings"][0]["message"]
    assert chamber.counts() == {"claude": limits.PLANNER_TURNS}


def test_an_ambiguous_edit_goes_back_and_line_ends_are_kept(chamber):
    chamber.commit({"notes.txt": b"a = 1\r\nb = 1\r\n"})

    def replacing(find, content):
        return {"edits": [{"path": "notes.txt", "action": "replace", "find": find, "content": content}]}

    chamber.script("claude", work=[{"read": ["calc.py"]}, replacing("= 1", "= 2"), replacing("1\nb = 1", "1\nb = 2")])
    task = checked_task("notes.txt", check=["grep", "-q", "b = 2", "notes.txt"])
    result = chamber.build_by_seats(slug_plan([task], {})).ready()
    first, read, corrected = chamber.calls("claude", "work")
    assert ("b = 1" in first, "return a + b" in read, "has 2 matches" in corrected) == (True, True, True)
    chamber.git("switch", "-q", result["branch"])
    assert (chamber.root / "notes.txt").read_bytes() == b"a = 1\r\nb = 2\r\n"
    assert chamber.events(result["run"], "failed") == []


def test_a_failing_task_goes_back_to_the_planner_and_the_others_keep_their_settlements(chamber):
    def work(prompt):
        name = task_of(prompt)
        return {"give_up": "too vague"} if "write b" in prompt else edits({name: "done\n"})

    plans = [slug_plan([checked_task("a"), checked_task("b", **more)], {}) for more in ({}, {"requirements": "clear"})]
    chamber.script("claude", plan=plans, work=[work], review=[APPROVE, says("approve", claim("artifact-hash", "a"))])
    result = chamber.telos("build", IDEA).ready()
    assert "too vague" in chamber.calls("claude", "plan")[1]
    assert len(chamber.calls("claude", "review")) == 2
    assert sorted(map(task_of, chamber.calls("claude", "work"))) == ["a", "b", "b"]
    assert [event["task"] for event in chamber.events(result["run"], "settled")] == ["a", "b"]


def test_replanning_is_bounded_and_cannot_weaken_a_test_without_a_person(chamber):
    plans = [slug_plan([slug_task(requirements=f"try {n}")]) for n in range(limits.REPLANS + 2)]
    chamber.script("claude", plan=plans, work=[{"give_up": "no"}])
    run = chamber.telos("build", IDEA).blocked("WORKER_GAVE_UP")["run"]
    assert len(chamber.calls("claude", "plan")) == limits.REPLANS + 1
    chamber.script("claude", plan=[slug_plan(files={"tests/test_slug.py": TEST_SLUG.replace('== "a-b"', "")})])
    assert chamber.telos("build", "--run", run).blocked("APPROVAL_REQUIRED")["decision"] == "human-review-required"


def test_each_task_goes_to_its_teams_seat_as_soon_as_its_parents_settle(chamber):
    chamber.write({"old.txt": "kept\n", "run.sh": "true\n"})
    chamber.convene(["claude", "codex", "agy"], ["grok", "gemini"])
    child_began = threading.Event()

    def work(prompt):
        name = task_of(prompt)
        if name == "child":
            child_began.set()
        assert name != "slow" or child_began.wait(120)
        return edits({name: "done\n"})

    for seat in ("claude", "codex", "grok"):
        chamber.script(seat, work=[work])
    chamber.script("gemini", work=[Fault(status=401)])
    chores = 'move old.txt to new.txt\nmake run.sh executable\nappend "x" to new.txt'
    tasks = [
        checked_task("new.txt", team="ops", requirements=chores, writes=["old.txt", "new.txt", "run.sh"]),
        checked_task("slow", team="frontend"),
        checked_task("child", team="security", needs=["new.txt"]),
        checked_task("audit", team="integrity"),
        checked_task("deploy", team="ops"),
    ]
    result = chamber.build_by_seats(slug_plan(tasks, {})).ready()
    workers = {event["task"]: event["worker"] for event in chamber.events(result["run"], "settled")}
    assert workers == {"new.txt": "agy", "slow": "claude", "child": "grok", "audit": "claude", "deploy": "codex"}
    assert chamber.git("show", f"{result['branch']}:new.txt") == "kept\nx"
    assert chamber.git("ls-tree", "--format=%(objectmode)", result["branch"], "run.sh", "old.txt") == "100755"


def test_an_agent_seat_builds_in_the_sandbox_with_only_the_variables_it_names(chamber):
    line = 'grep -q "joins lowercased" && [ -z "$ANTHROPIC_API_KEY" ] && printf %s "$GIVEN" > $TELOS_TASK.py'
    seats = {"coder": {"provider": "agent", "command": ["sh", "-c", line], "env": ["GIVEN"]}}
    chamber.convene(["claude", "agy"], seats=seats, teams={"backend": "coder"})
    chamber.env["GIVEN"] = SLUG
    result = chamber.telos("build", IDEA).ready()
    assert [event["worker"] for event in chamber.events(result["run"], "settled")] == ["coder"]


def test_documents_constraints_and_protected_paths_are_hashed_into_the_run(chamber):
    (chamber.folder / "spec.md").write_text("Slugs are ASCII.")
    terms = ["--doc", chamber.folder / "spec.md", "--constraint", "No new dependency", "--protect", "calc.py"]
    (opened,) = chamber.events(authorized(chamber.telos("propose", IDEA, *terms))["run"], "opened")
    assert set(opened["inputs"]) == {"idea", "policy", "document:spec.md", "document:(constraints)"}
    assert opened["protected"] == ["calc.py"]
    assert all("Slugs are ASCII." in text and "No new dependency" in text for text in chamber.calls("claude"))
    assert chamber.propose(None, "--protect", "slug.py").blocked("NOT_AUTHORIZED")["findings"][0]["path"] == "slug.py"
    assert chamber.propose(None, "--doc", "absent.md").status == 2
    assert chamber.counts() == {"claude": 2}


@pytest.mark.parametrize("name", ["plan.toml", "plan.json"])
def test_a_proposal_is_written_out_edited_and_proposed_again(chamber, name):
    out = chamber.folder / name
    tasks = [slug_task(), checked_task("docs", needs=["slug"], requirements="one\r\ntwo"), checked_task("apart")]
    chamber.script("claude", plan=[slug_plan(tasks)], review=[says("approve", {"scope": "slug", "claim": "Unicode?"})])
    shown = chamber.plain("propose", IDEA, "--out", out).stdout
    for text in ("└─ docs", "claude (claude", "slug: Unicode?", "Tokens: ", "Authorized:", "telos build --run"):
        assert text in shown
    first = chamber.telos("status")["runs"][0]["plan_hash"]
    assert authorized(chamber.telos("propose", "--plan", out))["plan_hash"] == first
    out.write_text(out.read_text().replace("lowercased", "lower-case"))
    changes = authorized(chamber.telos("propose", "--plan", out))["changes"]
    assert [row.partition(", ")[2] for row in changes] == [
        "task slug changed, which invalidates its work",
        "task docs is invalidated by a change to a task before it",
    ]
    assert (chamber.calls("claude", "work"), chamber.git("branch", "--list", "telos/*")) == ([], "")


def test_the_reading_list_goes_to_the_planner_once_and_then_to_the_breakout(chamber):
    code = SLUG.replace(
        "    return", "    if text is None:\n        return ''\n    if not text:\n        return '-'\n    return"
    )
    of_none = "from slug import slugify\n\n\ndef test_none():\n    assert slugify(None) == ''\n"
    files = {"tests/test_slug.py": TEST_SLUG, "tests/test_none.py": of_none}
    chamber.convene(["claude", "agy"])
    stronger = slug_plan([slug_task(tests=list(files))], files)
    chamber.script("claude", plan=[slug_plan(), stronger], work=[edits({"slug.py": code})])
    result = chamber.telos("build", IDEA).ready()
    _, asked = chamber.calls("claude", "plan")
    assert "slug.py:3 not_run" in asked and "slug.py:5 not_run" in asked
    (attacked,) = chamber.calls("claude", "breakout")
    assert "slug.py:3" not in attacked and "slug.py:5 not_run" in attacked
    assert [entry["line"] for entry in result["lines"]["unpinned"] if entry["state"] == "not_run"] == [5]
