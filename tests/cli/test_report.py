"""The HTML report, read as a parsed page and as Chromium shows it."""

import html
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from project import APPROVE, CALC, SLUG, TEST_CALC, WRONG_SLUG, Project, slug_plan, slug_task, writes
from simulator import Simulator, plan_of

from telos.cli.report import write_report
from telos.gate.errors import Invalid
from telos.gate.ledger.events import Failed, Judged
from telos.gate.review.judgment import Concern
from telos.gate.verdict import Finding
from telos.merkle_dag.lineage import plan_bytes
from telos.merkle_dag.plan import Task

HOSTILE = '</title></pre></svg>"><script>document.title="ran"</script><img src=x> \x1b[31m \u202e \U000e0041 ::error::x'
SHOWN = HOSTILE.replace("\x1b", "[U+001B]").replace("\u202e", "[U+202E]").replace("\U000e0041", "[U+E0041]")


class Page(HTMLParser):
    """`page[id]` is the text of the element with that id."""

    def __init__(self, project, run=None):
        super().__init__()
        self.path = project.folder / "report.html"
        write_report(project.root, run, self.path)
        self.source, self.tags, self.open, self.texts = self.path.read_text(), [], [], {}
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag not in ("meta", "br"):
            self.open.append((tag, dict(attributes).get("id")))

    def handle_endtag(self, tag):
        assert self.open.pop()[0] == tag

    def handle_data(self, data):
        for name in {name for _, name in self.open}:
            self.texts.setdefault(name, []).append(data)

    def __getitem__(self, name):
        return " ".join("".join(self.texts[name]).split())

    @property
    def drawn(self):
        """Each task's state in the graph."""
        return {a["href"].removeprefix("#task-"): a["class"] for tag, a in self.tags if tag == "a" and "class" in a}


def carried(project, run):
    """The page of a simulated run whose evidence lies in the checkout."""
    folder = f".telos/runs/{run.history.run}"
    project.write({f"{folder}/ledger.jsonl": run.ledger, f"{folder}/plan.json": plan_bytes(run.plan)})
    return Page(project, run.history.run)


def many(number, parents=lambda n: {n // 3} - {n}):
    needs = [tuple(f"t{parent}" for parent in sorted(parents(n))) for n in range(number)]
    tasks = (Task(f"t{n}", f"Part {n}", (f"m{n}.py",), (f"tests/test_{n}.py",), needs=needs[n]) for n in range(number))
    return Simulator(plan=plan_of(*tasks)).reviewed().authorized()


def stuck(run, at):
    """Settles the tasks before that one, which fails."""
    for node in run.plan.nodes[:at]:
        run.settle(node.task.id)
    node = run.plan.nodes[at]
    finding = Finding("TEST_FAILED", "its test does not pass", "mend the code", node.task.id)
    return run.append(
        Failed(node.task.id, node.effective, "worker", finding.code, "log"), Judged("blocked", (finding,))
    )


def hostile():
    task = Task("slug", HOSTILE, (f"{HOSTILE}.py",), ("tests/test_slug.py",), check=(HOSTILE,))
    run = Simulator(plan=plan_of(task, goal="w" * 300 + HOSTILE), title=HOSTILE)
    run.review("claude", "revise", Concern(HOSTILE, HOSTILE), call={"model": HOSTILE}, required_edits=(HOSTILE,))
    return run.append(Judged("blocked", (Finding("TEST_FAILED", HOSTILE, HOSTILE, HOSTILE, HOSTILE, output=HOSTILE),)))


@pytest.fixture(scope="module")
def retried(tmp_path_factory):
    """A real build with a scripted seat, ready at the second attempt."""
    project = Project.create(tmp_path_factory.mktemp("retried"))
    project.seats(["critic", "agy"])
    project.script("critic", review=[APPROVE | {"rationale": "A sound plan", "_id": "response-one"}])
    key = project.person()
    right, wrong = writes({"slug.py": f"{SLUG}# {HOSTILE}\n"}), writes({"slug.py": WRONG_SLUG})
    worker = f"if [ $TELOS_ATTEMPT = 1 ]; then {wrong}; else {right}; fi"
    # A run that only waits for a person is closed as blocked. The next one finds the answer already given.
    asking = project.build(worker).blocked("HIDDEN_TEXT")
    project.telos("approve", *asking.requests, "--reason", "It is there to be shown", "--key", key)
    result = project.build(worker).ready()
    return project, result["run"], result["branch"]


def test_a_ready_run_shows_its_grounds_its_seats_and_its_work(retried):
    project, run, _ = retried
    assert project.plain("report", run[:6], "--out", project.folder / "new/page.html").status == 0
    page = Page(project, run)
    assert (project.folder / "new/page.html").read_text() == page.source
    assert page["verdict"].startswith("Recorded verdict Ready") and "Only telos verify judges" in page["verdict"]
    assert "1 of 1 task settled, with 1 failed attempt" in page["grounds"]
    assert "Review agy approves critic approves Breakout critic approves" in page["grounds"]
    assert "A sound plan provider command · model scripted · response response-one" in page["seats"]
    for part in ("Before failed tests/test_slug.py After", "assert 'A B' == 'a-b'", "+def slugify", SHOWN):
        assert part in page["task-slug"]
    assert '+ assert slugify("A B") == "a-b"' in page["frozen"]
    assert re.search("authorized.*slug failed.*slug settled.*ready", page["timeline"])
    assert "navailable" not in page.source and str(project.folder) not in page.source


def test_a_fresh_clone_says_what_it_lacks(retried):
    project, run, branch = retried
    clone = project.clone(branch)
    page = Page(clone, run)
    assert "Ready" in page["verdict"] and "only the committed evidence" in page["grounds"]
    assert "Its log is unavailable" in page["task-slug"] and "+def slugify" in page["task-slug"]
    assert not (clone.root / ".git/telos").exists()
    clone.commit({"slug.py": SLUG})
    shallow = Page(clone.clone(branch, "--depth", "1"), run)
    assert "Unavailable: git does not have the signed content" in shallow["task-slug"]


def test_a_request_is_shown_until_it_is_answered(project):
    key = project.person("rui", "reviewer")
    tests = TEST_CALC.replace("5", "6").replace("== 0", "== 1")
    project.branch({"calc.py": CALC.replace("a + b", "a + b + 1"), "tests/test_calc.py": tests})
    result = project.telos("certify").blocked("APPROVAL_REQUIRED")
    page = Page(project, result["run"])
    assert "Blocked It waits only for a person: 1 request" in page["verdict"]
    assert "author wrote the tests" in page["grounds"] and "Only rules reviewed it" in page["grounds"]
    assert "add(2, 3) == 6" in page["people"] and page["people"] == Page(project)["people"]
    assert "lines in question are unavailable" in Page(project.clone("change"), result["run"])["people"]
    project.telos("reject", result.requests[0], "--reason", "sums must not change", "--key", key)
    page = Page(project, result["run"])
    assert "Blocked It waited for a person, who has since rejected" in page["verdict"]
    assert re.search("reject request .*sums must not change", page["people"])


def test_a_blocked_certify_shows_its_diff_within_bounds(project):
    files = {"long.txt": "".join(f"{n}\n" for n in range(1000)), "wide.txt": "x" * 2000, "huge.txt": "y\n" * 200_000}
    project.branch(files | {"calc.py": CALC.replace("+", "*"), "image.bin": b"\0\1"})
    page = Page(project, project.telos("certify").blocked("REGRESSION")["run"])
    assert "Blocked" in page["verdict"] and "REGRESSION" in page["findings"]
    for part in (
        "+ return a * b",
        "601 more lines left out",
        "1,501 more characters left out",
        "too large",
        "not text",
    ):
        assert part in page["task-change"]
    assert len(page.source) < 60_000


def test_a_proposed_plan_keeps_its_held_out_tests_hidden(project):
    files = {"tests/test_slug.py": "def test_open(): assert 0\n", "tests/test_more.py": "def test_secret(): assert 0\n"}
    plan = slug_plan([slug_task(held_out=["tests/test_more.py"])], files)
    page = Page(project, project.telos("propose", "--plan", project.plan_file(plan))["run"])
    assert "Authorized The plan may be built" in page["verdict"] and page.drawn == {"slug": "pending"}
    assert "test_open" in page["frozen"] and "test_secret" not in page.source


def test_an_earlier_verdict_or_judgment_is_not_shown_as_the_current_one(project):
    run = Simulator().review("claude", call={"input_tokens": 1200, "output_tokens": 34}).append(Judged(None))
    page = carried(project, run.adopt(plan_of(goal="Another goal")))
    assert "None yet The run is unfinished" in page["verdict"]
    assert "No seat has reviewed this plan" in page["grounds"] and "1 judgment of earlier plans" in page["seats"]
    assert re.search("Total ?1 ?1,200 ?34", page["tokens"])


def test_a_hold_and_the_gravest_concern_stand_out(project):
    hold = Concern("slug.py", "URLs may change", "high", "hold")
    run = Simulator().review("claude", "approve", Concern("slug", "a long name", "low"), hold).hold(hold)
    page = carried(project, run)
    assert "HOLD by claude, application risk" in page["people"] and "URLs may change" in page["people"]
    assert "2 open. The gravest open one: URLs may change (high)" in page["grounds"]


def test_an_idea_that_no_seat_could_draft_is_unknown(project):
    broken = {"provider": "command", "command": ["false"]}
    project.set_policy(council={"required": ["critic", "agy"]}, seats={"critic": broken})
    project.telos("propose", "Add slugify").unknown("SEAT_UNAVAILABLE")
    page = Page(project, project.telos("status")["runs"][0]["run"])
    assert "Unknown" in page["verdict"] and "SEAT_UNAVAILABLE" in page["findings"]
    assert "No plan has been drafted" in page["grounds"] and not page.drawn


@pytest.mark.parametrize(
    "parents", [lambda n: {n // 3} - {n}, lambda n: {n - 1, n - 2} - {-1, -2}], ids=["tree", "chain"]
)
def test_a_large_plan_is_drawn_whole_with_its_failure_first(project, parents):
    run = stuck(many(300, parents), 40)
    page = carried(project, run)
    assert page.drawn == {task.id: task.state for task in run.history.task_states(run.plan)}
    assert sum(tag == "path" for tag, _ in page.tags) == 299
    assert len({(a["x"], a["y"]) for tag, a in page.tags if tag == "rect"}) == 300
    assert all(f"task-{task}" in page.texts for task in page.drawn)
    assert page["tasks"].startswith(f"Tasks failed {run.plan.nodes[40].task.id} ")
    assert "40 tasks settled" in page["timeline"]


def test_text_from_models_and_tests_stays_text(project):
    page = carried(project, hostile())
    for name in ("findings", "plan", "seats", "task-slug", "tokens"):
        assert SHOWN in page[name]
    assert not {"script", "img"} & {tag for tag, _ in page.tags}
    assert not re.search("[\x1b\u202e\U000e0041]", page.source)
    assert all(a.get("href", "#").startswith("#") and "src" not in a for _, a in page.tags)


@pytest.mark.parametrize("run", ["0123456789ab", "../runs"])
def test_an_unknown_run_is_refused(project, run):
    with pytest.raises(Invalid, match="names no single run"):
        Page(project, run)
    assert not (project.folder / "report.html").exists()
    assert "No runs here yet" in Page(project)["runs"]


# The pages allow no script, so another page frames them and takes their measure.
MEASURE = """<script>onload = () => document.body.textContent = JSON.stringify([...Array(frames.length).keys()].map(n => {
  const page = frames[n].document, style = frames[n].getComputedStyle(page.body);
  const verdict = page.getElementById("verdict").getBoundingClientRect().bottom, height = page.body.scrollHeight;
  page.querySelectorAll("details").forEach(details => details.open = true);
  return {title: page.title, background: style.backgroundColor, verdict, height,
          overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth};
}))</script>"""


def chromium(folder, url, *options):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need Chromium on PATH; scripts/setup installs it"
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    flags = ["--headless", "--disable-gpu", "--no-first-run", *quiet, *["--no-sandbox"] * (os.geteuid() == 0)]
    command = [program, *flags, f"--user-data-dir={folder / 'profile'}", *options, url]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scheme", "background"), [(1, "rgb(244, 245, 247)"), (0, "rgb(16, 19, 24)")], ids=["light", "dark"]
)
def test_in_chromium_it_fits_a_phone_and_runs_no_script(project, retried, scheme, background):
    pages = [Page(*retried[:2]).source, *(carried(project, run).source for run in (hostile(), stuck(many(300), 40)))]
    pages[0] = pages[0].replace("</main>", '</main><script>document.title = "ran"</script>')
    frames = "".join(f'<iframe width="360" height="740" srcdoc="{html.escape(page)}"></iframe>' for page in pages)
    (project.folder / "frames.html").write_text(f'<!doctype html><meta charset="utf-8">{frames}{MEASURE}')
    options = ["--dump-dom", f"--blink-settings=preferredColorScheme={scheme}"]
    shown = chromium(project.folder, (project.folder / "frames.html").as_uri(), *options)
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", shown, re.DOTALL)[1]))
    assert [page["title"] for page in seen] == [f"{title} · telos" for title in ("Add slugify", SHOWN, "Add slugify")]
    for page in seen:
        assert (page["overflow"], page["background"]) == (0, background)
        assert page["verdict"] < 740 and page["height"] < 6 * 740
