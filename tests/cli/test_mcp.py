"""`telos mcp` under the official client, and seats that are routed to MCP servers. All models here are scripted."""

import json
import socket
import subprocess
import sys
import threading
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters
from project import APPROVE, SLUG, TELOS, WRONG_SLUG, slug_plan, slug_task
from standin import StandIn

from telos.connectors import router
from telos.connectors.protocol import Line, NoAnswer, Question
from telos.gate.policy import Seat

SERVER = (sys.executable, str(Path(__file__).with_name("scripted_server.py")))
SCHEMA = {"type": "object", "properties": {"word": {"type": "string"}}}
QUESTION = Question("review", "shared", "own", SCHEMA)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def served(project, env=None):
    server = StdioServerParameters(command=TELOS, args=["mcp"], cwd=project.root, env=project.env | (env or {}))
    async with Client(server, read_timeout_seconds=120) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert json.loads(result.content[0].text) == result.structured_content
            return result.structured_content

        yield client, call


def codes(result):
    return {finding["code"] for finding in result["findings"]}


@pytest.mark.anyio
async def test_the_official_client_takes_a_task_from_claim_to_settled(project):
    async with served(project) as (_, call):
        proposed = await call("propose", plan=slug_plan())
        assert proposed["decision"] == "authorized"
        run = proposed["run"]
        mine = {"run": run, "task": "slug", "name": "ada"}
        assert await call("list_tasks") == project.telos("task", "list").json
        await call("claim", **mine | {"name": "bob"})
        assert (await call("claim", **mine))["merge_status"] == "blocked"
        assert not (await call("release", **mine | {"name": "bob"}))["findings"]
        claim = await call("claim", **mine)
        assert "slugify joins lowercased words" in claim["brief"]
        Path(claim["checkout"], "slug.py").write_text(WRONG_SLUG)
        assert codes(await call("submit", **mine)) == {"TEST_FAILED"}
        await call("ask", **mine, question="Which separator?")
        status = await call("status")
        assert "Which separator?" in json.dumps(status)
        assert status == project.telos("status").json
        Path(claim["checkout"], "slug.py").write_text(SLUG)
        assert (await call("submit", **mine))["tasks"] == [{"id": "slug", "state": "settled"}]
        assert [event["worker"] for event in project.events(run, "settled")] == ["ada"]

        branch = project.telos("build", "--run", run).ready()["branch"]
        assert (await call("verify", rev=branch))["merge_status"] == "ready"
        project.branch({"calc.py": "def add(a, b):\n    return a - b\n"})
        assert "REGRESSION" in codes(await call("check"))


@pytest.mark.anyio
async def test_it_offers_no_authority_and_reads_no_plan_from_outside(project):
    outside = project.plan_file()
    project.write({"plan.json": outside.read_text(), ".git/plan.json": outside.read_text()})
    (project.root / "link.json").symlink_to(outside)
    async with served(project) as (client, call):
        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools} == {
            "status", "check", "verify", "propose", "list_tasks", "claim", "submit", "release", "ask", "claude_ask",
            "codex_ask", "grok_ask", "gemini_ask", "agy_checkpoint", "council_review",
        }  # fmt: skip
        assert not {"base", "worker", "where", "out"} & {name for t in tools for name in t.input_schema["properties"]}
        assert (await client.call_tool("approve", {})).is_error
        for path in (str(outside), "../plan.json", "link.json", ".git/plan.json", "tests", "a\0b"):
            assert codes(await call("propose", plan=path)) == {"USAGE"}, path
        borrowing = slug_plan() | {"files": [{"path": "tests/test_slug.py", "from": str(outside)}]}
        assert codes(await call("agy_checkpoint", plan=borrowing)) == {"PLAN_INVALID"}
        assert codes(await call("status", run="../..")) == {"USAGE"}
        for schema in ({"type": "string"}, {"$ref": "other.json"}, {"type": "object", "properties": 1}):
            assert codes(await call("claude_ask", prompt="Hello", schema=schema)) == {"USAGE"}
        keyless = await client.call_tool("claude_ask", {"prompt": "Hello"})
        assert keyless.is_error and "ANTHROPIC_API_KEY" in keyless.content[0].text

        passed = await call("agy_checkpoint", plan="plan.json")
        assert (passed["findings"], passed["reviews"][0]["call"]["provider"]) == ([], "rules")
        assert codes(await call("agy_checkpoint", plan=slug_plan([slug_task(tests=[])]))) == {"VACUOUS_TEST"}
        assert (await call("status"))["runs"] == []


@pytest.mark.anyio
async def test_seats_answer_with_provenance_and_a_slow_one_holds_nothing_up(project):
    project.write({"charter.md": "Be brief."})
    project.set_policy(council={"required": ["claude", "agy"]}, seats={"claude": {"charter": "charter.md"}})
    arrived, may_answer = threading.Event(), threading.Event()

    def answer(call):
        if "Wait" in call.prompt:
            arrived.set()
            assert may_answer.wait(60)
            return {"word": None}
        return APPROVE if "decision" in call.schema["properties"] else {"answer": call.api}

    with StandIn(answer) as standin:
        async with served(project, standin.env) as (_, call), anyio.create_task_group() as group:

            async def slow():
                schema = {"type": "object", "properties": {"word": {"anyOf": [{"type": "string"}, {"type": "null"}]}}}
                assert (await call("codex_ask", prompt="Wait", schema=schema))["output"] == {"word": None}

            group.start_soon(slow)
            assert await anyio.to_thread.run_sync(arrived.wait, 60)
            for seat, api in {"claude": "anthropic", "codex": "openai", "grok": "chat", "gemini": "gemini"}.items():
                said = await call(f"{seat}_ask", prompt="Hello")
                assert said.get("output") == {"answer": api}, said
                assert said["id"].startswith(api) and said["id"] == said["provenance"]["response_id"]
                assert said["provenance"]["seat"] == seat
            may_answer.set()
            await call("claude_ask", prompt="Hello", role="work")
            assert "Be brief." in standin.calls[-1].prompt
            heard = await call("council_review", plan=slug_plan())
            assert (heard["decision"], heard["run"]) == ("authorized", None)
            assert [packet["call"]["seat"] for packet in heard["reviews"]] == ["agy", "claude"]
            assert (await call("status"))["runs"] == []


def test_a_seat_is_routed_to_another_telos(project):
    env = ["HOME", "OPENAI_API_KEY", "OPENAI_BASE_URL"]
    seat = {"provider": "mcp", "command": [TELOS, "mcp"], "tool": "codex_ask", "env": env}
    project.set_policy(council={"required": ["far", "agy"]}, seats={"far": seat})
    # The far telos holds an answer to the strict schema that it is sent, in which every field is required.
    with StandIn(
        lambda call: APPROVE | {"read": [], "search": [], "required_edits": [], "hard_stops": [], "risk": None}
    ) as standin:
        proposed = project.telos("propose", "--plan", project.plan_file(), env=standin.env)
    assert proposed["decision"] == "authorized", proposed.stdout
    call = proposed["reviews"][-1]["call"]
    assert (call["provider"], call["model"]) == ("mcp", standin.calls[0].model)
    assert call["response_id"].startswith("openai_")


def asked(folder, tool, **settings):
    seat = Seat("mcp", tool=tool, **(settings if "base_url" in settings else {"command": SERVER} | settings))
    return router.ask(Line("far", seat, lambda: folder), QUESTION)


def test_a_server_gets_the_question_and_only_the_seats_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("HOUSE_TOKEN", "house-secret")
    monkeypatch.setenv("TELOS_SIGNING_KEY", "0" * 64)
    reply = asked(tmp_path, "seat", env=("HOUSE_TOKEN",))
    seen = json.loads(reply.text)
    assert (reply.response_id, reply.model, reply.input_tokens) == ("scripted-1234", "scripted", 7)
    assert (seen["role"], seen["prompt"], seen["cwd"]) == ("review", QUESTION.prompt, str(tmp_path))
    assert seen["schema"]["required"] == ["word"]
    # Python sets LC_CTYPE for itself, and macOS the other.
    given = set(seen["env"]) - {"LC_CTYPE", "__CF_USER_TEXT_ENCODING"}
    assert given == {"PATH", "LANG", "HOUSE_TOKEN", "MCP_SEAT_HOPS"}


@pytest.fixture(scope="module")
def url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen([*SERVER, str(listener.fileno())], pass_fds=[listener.fileno()])
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        process.kill()
        process.wait()


def test_a_server_at_a_url_gets_the_key(tmp_path, url, monkeypatch):
    monkeypatch.setenv("HOUSE_TOKEN", "house-secret")
    reply = asked(tmp_path, "seat", base_url=url, api_key_env="HOUSE_TOKEN")
    assert json.loads(reply.text)["authorization"] == "Bearer house-secret"


def test_a_reply_with_no_provenance_has_no_response_id(tmp_path, url):
    reply = asked(tmp_path, "bare", base_url=url)
    assert reply.response_id == ""
    assert '"word"' in json.loads(reply.text)["prompt"]


@pytest.mark.parametrize(
    ("tool", "cause"),
    [("absent", "has no tool 'absent'"), ("", "routed to no tool"), ("other", "no `prompt`"), ("broken", "no credit")],
)
def test_a_tool_that_cannot_answer_is_refused_at_once(tmp_path, url, tool, cause):
    with pytest.raises(NoAnswer, match=cause) as caught:
        asked(tmp_path, tool, base_url=url)
    assert caught.value.wait is None


def test_a_silent_tool_times_out(tmp_path, url):
    with pytest.raises(NoAnswer, match="timed out"):
        asked(tmp_path, "slow", base_url=url, timeout=1)


def test_a_server_that_dies_is_quoted_without_its_key(tmp_path, monkeypatch):
    monkeypatch.setenv("HOUSE_TOKEN", "house-secret")
    with pytest.raises(NoAnswer, match=r"bad key \[hidden\]"):
        asked(tmp_path, "seat", command=("sh", "-c", 'echo "bad key $HOUSE_TOKEN" >&2'), env=("HOUSE_TOKEN",))


def test_a_loop_of_servers_is_cut(tmp_path, monkeypatch):
    monkeypatch.setenv("MCP_SEAT_HOPS", "++")
    with pytest.raises(NoAnswer, match="in a loop"):
        asked(tmp_path, "seat")
