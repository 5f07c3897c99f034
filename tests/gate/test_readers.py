"""The readers of ledgers, plans and policies refuse what they cannot read, and never end in a traceback."""

import json
from contextlib import suppress

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st
from simulator import SEED, Simulator, policy_of

from telos.gate.errors import Invalid, Refused
from telos.gate.ledger.history import History
from telos.gate.ledger.stored import read_links, read_plan
from telos.gate.policy import read_policy
from telos.merkle_dag import limits
from telos.merkle_dag.chain import lengthened, line_hash, shortened, signed_line
from telos.merkle_dag.compiler import compile_plan
from telos.merkle_dag.documents import Malformed, checked, parse
from telos.merkle_dag.hashing import public_key
from telos.merkle_dag.lineage import hashed, plan_bytes
from telos.merkle_dag.plan import PlanSource

RUN = Simulator(policy_of(required=("agy",))).honest()
LEDGER, PLAN = RUN.ledger, plan_bytes(RUN.plan)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(st.characters(), max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["type", "id", "goal", "tasks", "x"]), inner, max_size=3)
    ),
    max_leaves=6,
)


@given(
    st.sampled_from([("ledger", LEDGER), ("ledger", shortened(LEDGER)), ("plan", PLAN)]), st.data(), st.integers(1, 255)
)
def test_a_flipped_byte_is_never_ready(file, data, mask):
    name, stored = file[0], bytearray(file[1])
    stored[data.draw(st.integers(0, len(stored) - 1))] ^= mask
    assert RUN.done([RUN.evidence(**{name: bytes(stored)})]).merge_status == "blocked"


def test_no_byte_of_a_plan_or_of_a_ledgers_last_line_can_change_case():
    assert RUN.done().merge_status == "ready"
    for name, stored, start in (("plan", PLAN, 0), ("ledger", LEDGER, LEDGER.rindex(b'{"record"') - 1)):
        for at in range(start, len(stored)):
            flipped = stored[:at] + bytes([stored[at] ^ 32]) + stored[at + 1 :]
            assert RUN.evidence(**{name: flipped}).opened.blocks


def replaced_somewhere(value, data):
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 4)):
        key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value[key] = replaced_somewhere(value[key], data)
        return value
    return data.draw(VALUES)


@given(st.data())
def test_any_stored_or_written_plan_is_read_or_refused(data):
    stored = json.dumps(replaced_somewhere(json.loads(PLAN), data)).encode()
    with pytest.raises(Refused):
        read_plan(stored)
    source = {
        "goal": "g",
        "tasks": [{"id": "a", "requirements": "r", "writes": ["a"], "tests": ["t"]}],
        "files": [{"path": "t", "content": ""}],
    }
    with suppress(Malformed):
        text = json.dumps(replaced_somewhere(source, data)).encode()
        assert compile_plan(checked(parse(text, toml=False, limit=10_000), PlanSource), {}).hash


@given(st.data())
def test_any_well_signed_events_are_read_or_refused(data):
    events = replaced_somewhere([json.loads(line)["record"]["event"] for line in LEDGER.splitlines()], data)
    ledger, head = b"", ""
    for seq, event in enumerate(
        json.loads(json.dumps(events, ensure_ascii=False).encode(errors="replace")) if isinstance(events, list) else []
    ):
        line = signed_line(SEED, seq, head, 1.0, event)
        ledger, head = ledger + line + b"\n", line_hash(line)
    with suppress(Refused):
        evidence = RUN.evidence(ledger=ledger, folder=History(ledger).run)
        assert RUN.done([evidence]).merge_status == "blocked"


@given(st.binary(max_size=200))
def test_any_bytes_are_refused(data):
    with pytest.raises(Refused):
        History(data + b"\n")
    with pytest.raises(Malformed):
        read_policy(data)


def test_a_line_must_follow_the_one_before_by_number_and_by_hash():
    first = signed_line(SEED, 0, "", 1.0, {})
    assert len(list(read_links(first + b"\n" + signed_line(SEED, 1, line_hash(first), 1.0, {}) + b"\n"))) == 2
    for seq, previous in ((2, line_hash(first)), (1, "")):
        with pytest.raises(Refused, match="line 2 does not follow"):
            list(read_links(first + b"\n" + signed_line(SEED, seq, previous, 1.0, {}) + b"\n"))
    with pytest.raises(Refused, match="cut off"):
        list(read_links(first))


def test_limits(monkeypatch):
    assert parse(b"[1]", toml=False, limit=3) == [1]
    assert parse(b"[" * limits.NESTING + b"]" * limits.NESTING, toml=False, limit=99)
    for data, cause in ((b"[10]" + b" " * 99, "limit"), (b"[" * 33 + b"]" * 33, "nests"), (b"\xff", "UTF-8")):
        with pytest.raises(Malformed, match=cause):
            parse(data, toml=False, limit=99)
    monkeypatch.setattr(limits, "LEDGER_BYTES", len(LEDGER))
    monkeypatch.setattr(limits, "PLAN_BYTES", len(PLAN))
    monkeypatch.setattr(limits, "TASKS", 1)
    assert RUN.done().merge_status == "ready"
    monkeypatch.setattr(limits, "LEDGER_BYTES", len(LEDGER) - 1)
    monkeypatch.setattr(limits, "PLAN_BYTES", len(PLAN) - 1)
    for read, data in ((History, LEDGER), (read_plan, PLAN)):
        with pytest.raises(Refused, match="limit"):
            read(data)


def policy(**tables):
    return read_policy(tomli_w.dumps({"version": 1, "signers": {}} | tables).encode())


@pytest.mark.parametrize(
    ("tables", "problem"),
    [
        ({"version": 2}, "version"),
        ({"build": {"atempts": 1}}, "unknown key 'atempts' in build (the nearest known key is 'attempts')"),
        ({"signers": {"a": {"key": public_key(SEED), "role": "owner"}}}, "SSH public key"),
        ({"signers": {"a": {"key": "ssh-ed25519 AAAA", "role": "controller"}}}, "ed25519:"),
        ({"signers": {"a": {"key": "ssh-rsa AAAA", "role": "owner", "until": "2027-02-31"}}}, "signers.a.until"),
        ({"grants": [{"seat": "a", "until": "2028-02-29"}, {"seat": "a", "until": "2027-02-29"}]}, "grants[1].until"),
        ({"grants": [{"seat": "a", "until": "2027-04-31"}]}, "no day of the calendar"),
        ({"grants": [{"seat": "a", "until": "0000-01-01"}]}, "no day of the calendar"),
        ({"council": {"required": []}}, "council.required"),
        ({"council": {"advisory": ["bob"]}}, "'bob'"),
        ({"teams": {"backend": "bob"}}, "'bob'"),
        ({"council": {"advisory": ["agy"]}}, "twice"),
        ({"council": {"required": ["a"]}, "seats": {"a": {"provider": "agent", "command": ["x"]}}}, "it builds"),
        ({"seats": {"a": {}}}, "`provider`"),
        ({"seats": {"a": {"provider": "telepathy"}}}, "telepathy"),
        ({"seats": {"a": {"provider": "command"}}}, "`command`"),
        ({"seats": {"claude": {"provider": "openai"}}}, "`model`"),
        ({"seats": {"a": {"provider": "mcp", "command": ["x"]}}}, "`tool`"),
        ({"seats": {"a": {"provider": "mcp", "tool": "t"}}}, "either"),
        ({"seats": {"a": {"provider": "mcp", "tool": "t", "command": ["x"], "base_url": "u"}}}, "either"),
        ({"risk": {"paths": {"data": ["!"]}}}, "pattern"),
        ({"grants": [{"seat": "a", "paths": ["!"]}]}, "pattern"),
        ({"seats": {"a": {"provider": "openai-compatible", "model": "m"}}}, "`base_url`"),
        ({"seats": {"claude": {"env": ["TELOS_SIGNING_KEY"]}}}, "never handed"),
        ({"seats": {"claude": {"api_key_env": "TELOS_SIGNING_KEY"}}}, "never handed"),
        ({"paths": {"protected": ["!"]}}, "pattern"),
        ({"risk": {"hold_minutes": {"data": 0}}}, "hold_minutes"),
    ],
)
def test_an_invalid_policy_names_its_fault(tables, problem):
    with pytest.raises(Malformed) as refusal:
        policy(**tables)
    assert problem in str(refusal.value)


def test_a_leap_day_is_a_day():
    assert policy(grants=[{"seat": "a", "until": "2028-02-29"}]).grants[0].until == "2028-02-29"


def test_a_usual_seat_keeps_what_its_table_leaves_out():
    read = policy(
        seats={"claude": {"model": "other"}, "codex": {"timeout": 5}},
        signers={"a": {"key": "ssh-rsa AAAA a@b", "role": "owner"}},
    )
    assert (read.seat("claude").provider, read.seat("claude").model) == ("anthropic", "other")
    assert (read.seat("codex").model, read.seat("codex").timeout) == (policy().seat("codex").model, 5)
    assert [read.is_model(name) for name in ("claude", "agy", "nobody")] == [True, False, False]
    assert (read.keys("owner"), read.keys("reviewer")) == ({"ssh-rsa AAAA": "a"}, {})


def test_each_kind_of_seat_can_be_declared():
    seats = {
        "agent": {"provider": "agent", "command": ["x"]},
        "tool": {"provider": "mcp", "tool": "t", "command": ["x"]},
        "local": {"provider": "openai-compatible", "model": "m", "base_url": "u"},
        "rules": {"provider": "rules"},
    }
    assert policy(seats=seats, teams={"backend": "agent"}).seats.keys() == seats.keys()


def test_json_with_a_key_twice_or_nested_too_deep_is_refused():
    assert parse(b'{"a": 1}', toml=False, limit=99) == {"a": 1}
    for data, cause in (
        (b'{"a": 1, "a": 2}', "duplicate"),
        (b'{"a":' * 33 + b"1" + b"}" * 33, "nests"),
        (b"[" * 9999 + b"]" * 9999, "nests"),
    ):
        with pytest.raises(Malformed, match=cause):
            parse(data, toml=False, limit=99_999)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"goal": 1}, "goal: 1 is not of type 'string'"),
        ({"goal": "\ud800"}, "surrogate"),
        ({"gaol": "g"}, "unknown key 'gaol' in the top level"),
        ({"files": [{"path": "a", "content": 1}]}, "files[0].content: 1 is not of type 'string'"),
    ],
)
def test_a_document_that_does_not_fit_names_its_one_fault(fields, problem):
    with pytest.raises(Malformed) as refusal:
        checked({"goal": "g", "tasks": []} | fields, PlanSource)
    assert [problem in found for found in refusal.value.problems] == [True]
    assert str(refusal.value) == refusal.value.problems[0]


def test_an_invalid_file_keeps_all_its_problems():
    error = Invalid("PLAN_INVALID", "plan.toml", ["a"] * 21, "mend it")
    assert (len(error.problems), str(error).endswith("a; and 1 more")) == (21, True)


def test_a_stored_plan_with_no_task_is_refused_though_its_hashes_hold():
    with pytest.raises(Refused):
        read_plan(plan_bytes(hashed(RUN.plan, [])))


def test_an_altered_line_is_read_only_where_signatures_are_not_asked_for():
    line = signed_line(SEED, 0, "", 1.0, {"a": 1, "b": 2}) + b"\n"
    assert len(list(read_links(line.replace(b'"b"', b'"a"'), signatures=False))) == 1
    for key, cause in ((b'"a"', "duplicate key"), (b'"c"', "not what its signer signed")):
        with pytest.raises(Refused, match=cause):
            list(read_links(line.replace(b'"b"', key)))


HASH_LIKE = st.sampled_from([f"blake3:{'a' * 12}{end}" for end in ("", "a" * 52, "b" * 52, '"')] + [',"seq":1}'])


@given(st.lists(st.tuples(st.sampled_from([SEED, bytes(32)]), st.lists(HASH_LIKE, max_size=3)), max_size=6))
def test_a_shortened_ledger_comes_back_byte_for_byte(records):
    ledger, head = b"", ""
    for seq, (seed, event) in enumerate(records):
        line = signed_line(seed, seq, head, 1.0, event)
        ledger, head = ledger + line + b"\n", line_hash(line)
    assert lengthened(shortened(ledger)) == ledger
