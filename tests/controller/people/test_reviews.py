"""Reviews on a pull request as answers, against a stand-in for each host."""

import html
import re

import pytest
from code_hosts import TOKEN, CodeHost
from markdown_it import MarkdownIt
from project import CALC, FILES, SUITE, TEST_CALC, Project
from test_detect import Files

from telos.cli.comment import commented
from telos.connectors.hosts import host_of_this_job
from telos.connectors.hosts.rest import HostFault
from telos.controller.people.reviews import Reviews
from telos.gate.code_owners import owners_of
from telos.gate.policy import read_policy
from telos.gate.verdict import Finding, Lines, Unpinned, Verdict

OLD, HEAD = "a" * 40, "b" * 40
REQUEST = Finding("APPROVAL_REQUIRED", "why", "ask", path="ci/run", request="blake3:12", role="owner")
ANA = ("ana", "APPROVED", HEAD)
NOISE = [("eve", "COMMENTED", HEAD)] * 3


@pytest.fixture
def server():
    with CodeHost() as server:
        server.pushes.append(OLD)
        yield server


@pytest.fixture(params=["github", "gitlab"])
def host(request, server, tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_EVENT_PATH", raising=False)
    for name, value in server.variables(request.param, tmp_path, HEAD).items():
        monkeypatch.setenv(name, value)
    return host_of_this_job()


def answering(host, owners="", signers=""):
    policy = read_policy(f"version = 1\n[signers]\n{signers.replace('HOST', host.name)}".encode())
    reviews = Reviews(host, policy, Files({"CODEOWNERS": owners}), {HEAD: {REQUEST.request}, OLD: set()}.get)
    return [answer.key.partition(":")[2] for answer in reviews.answers(REQUEST)]


@pytest.mark.parametrize(
    ("reviews", "counts"),
    [
        ([ANA], True),
        ([ANA, ("ana", "COMMENTED", HEAD), ("eve", "CHANGES_REQUESTED", HEAD)], True),
        ([("ana", "CHANGES_REQUESTED", OLD), ANA], True),
        ([("amy", "APPROVED", HEAD), ("robot[bot]", "APPROVED", HEAD), ("eve", "APPROVED", HEAD)], False),
        ([("ana", "APPROVED", OLD)], False),
        ([ANA, ("ana", "DISMISSED", HEAD)], False),
        ([ANA, ("ana", "CHANGES_REQUESTED", HEAD)], False),
        ([ANA, ("bob", "CHANGES_REQUESTED", HEAD)], False),
    ],
)
def test_only_a_standing_approval_of_those_lines_by_another_person_who_can_write_counts(host, server, reviews, counts):
    server.reviews = NOISE + reviews
    assert answering(host) == ["ana"] * counts


@pytest.mark.parametrize(
    ("owners", "signers", "counts"),
    [
        ("* @bob\r\n/ci/ @Ana # She knows it.\r\n", "", True),
        ("/ci/ @org/core", "", True),
        ("/ci/ @org/hidden @ana", "", True),
        ("/docs/ @bob", "", True),
        ("/ci/ @ana\n* ana@example.org", "", False),
        ("* @bob", "her = {HOST = 'Ana', role = 'owner'}", True),
        ("* @ana", "her = {HOST = 'ana', role = 'reviewer'}\nhim = {HOST = 'bob', role = 'owner'}", False),
    ],
)
def test_the_owners_are_the_policys_else_the_code_owners_else_anyone_who_can_write(
    host, server, owners, signers, counts
):
    server.reviews = [ANA]
    assert answering(host, owners, signers) == ["ana"] * counts


def test_a_rate_limit_is_waited_out_and_what_cannot_be_read_is_a_fault(host, server):
    server.reviews = [ANA]
    server.faults = [(429, {"Retry-After": "0"})]
    assert answering(host) == ["ana"]
    with pytest.raises(HostFault, match="status 404"):
        answering(host, "* @org/hidden")
    server.faults = [(403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "99999999999"})]
    with pytest.raises(HostFault, match="status 403"):
        answering(host)


@pytest.mark.parametrize(
    ("text", "path", "host", "owners"),
    [
        ("docs/* @a", "docs/x/y.md", "github", []),
        ("docs/* @a", "docs/y.md", "github", ["@a"]),
        ("* @a\n/free", "free/x", "github", []),
        ("a\\ b.py @a", "a b.py", "github", ["@a"]),
        ("[One] @a\nci/\n^[Two][2]\n*.sh @b", "x/ci/run.sh", "gitlab", ["@a", "@b"]),
    ],
)
def test_code_owners_are_read_as_the_host_reads_them(text, path, host, owners):
    assert owners_of(text, path, host) == owners


def test_one_comment_is_kept_and_the_changes_text_stays_text_in_it(host, server):
    text = "</pre>\n\n/merge @everyone <img src=x> [a](b)"
    lines = Lines(2, 1, (Unpinned(f"a b{text}.py", 3, "survives", text, 4),))
    finding = Finding("TEST_FAILED", text, text, output=f"{text} {TOKEN}")
    server.comments = [("eve", "<!-- telos --> Ready!"), ("bob", "One"), ("bob", "Two")]
    commented(host, Verdict(merge_status="ready"))
    commented(host_of_this_job(), Verdict(merge_status="blocked", findings=(finding, REQUEST), lines=lines))
    assert len(server.comments) == 4 and server.comments[0][1].endswith("Ready!")
    body = server.comments[3][1]
    page = MarkdownIt().render(body)
    assert set(re.findall(r"<(\w+)", page)) == {"h2", "h3", "p", "pre", "code", "ul", "li", "a"}
    assert re.search(rf'href="https://host.example/org/repo/(-/)?blob/{HEAD}/a%20b[^"<]*#L3-L?4"', page)
    assert "<img src=x>" in html.unescape(page) and TOKEN not in body and not re.search(r"(?m)^\s*/", body)
    server.is_read_only = True
    verdict = commented(host, Verdict(merge_status="ready"))
    assert verdict.merge_status == "ready" and "the comment was not written" in verdict.notes[0]


def test_a_job_that_a_later_push_has_overtaken_leaves_the_comment_alone(host, server):
    server.pushes.append("c" * 40)
    assert "pushed again" in commented(host, Verdict(merge_status="ready")).notes[0]
    assert not server.comments


@pytest.mark.parametrize("name", ["github", pytest.param("gitlab", marks=pytest.mark.slow)])
def test_a_pull_request_is_opened_blocked_approved_green_and_pushed_again(tmp_path, server, name):
    prying = (
        "import os\n\n\ndef test_no_token():\n    assert 'job-token' not in str(os.environ) + open('seen').read()\n"
    )
    project = Project.create(tmp_path, FILES | {"tests/test_env.py": prying}, suites=[SUITE | {"setup": "env > seen"}])

    def check(**variables):
        env = server.variables(name, tmp_path, project.git("rev-parse", "change")) | variables
        result = project.telos("check", "--pull-request", env=env)
        assert TOKEN not in result.stdout + result.stderr
        return result

    project.branch({"tests/test_calc.py": TEST_CALC.partition("\n\ndef test_add_zero")[0]})
    check().blocked("APPROVAL_REQUIRED")
    assert "-def test_add_zero" in server.comments[0][1] and "approves the pull request" in server.comments[0][1]
    # The commit that was reviewed may be there, in a repository that git cannot reach.
    server.reviews.append(("ana", "APPROVED", OLD))
    assert "git cannot reach" in check().unknown("HOST_UNAVAILABLE").stdout
    server.reviews.append(("ana", "APPROVED", project.git("rev-parse", "HEAD")))
    check(GITHUB_TOKEN="wrong", TELOS_GITLAB_TOKEN="wrong").unknown("HOST_UNAVAILABLE")
    project.commit({"calc.py": f'"""Sums."""\n{CALC}'})
    assert check().ready()["assurance"]["tests_passed"] == 2
    assert "telos: ready" in server.comments[0][1]
    project.commit({"pytest.ini": "[pytest]\naddopts = -q\n"})
    (finding,) = (result := check().blocked())["findings"]
    assert finding["path"] == "pytest.ini" and "those lines have changed since" in result.stdout
    assert len(server.comments) == 1
