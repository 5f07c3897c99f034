"""Caps on spending. The scripted seats answer on loopback, so the policy prices them."""

import os
import socket
import subprocess
import sys
import threading
import time

import pytest
from chamber import authorized
from project import APPROVE
from standin import Fault

from telos.connectors.protocol import Line
from telos.connectors.vendors import VENDORS
from telos.council.prices import tariff
from telos.council.spending import reserved
from telos.gate.errors import Unavailable
from telos.gate.policy import USUAL_SEATS, Budget, Price, Seat, read_policy
from telos.workspace.threads import Background

SPENDER = """
import os, sys
from telos.council.spending import reserved
from telos.gate.errors import Unavailable
from telos.gate.policy import Budget
from telos.workspace.threads import together

def spend():
    try:
        while True:
            with reserved(Budget(**{sys.argv[1]: 4}), sys.argv[2], 0.3, lambda: None) as held:
                os.write(1, b"paid\\n")
                held.dollars = 0.1
    except Unavailable:
        pass

sys.stdin.read()
together([spend] * 6)
"""
HOLDER = """
import sys
from telos.council.spending import reserved
from telos.gate.policy import Budget

with reserved(Budget(), "run", 15, print):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TELOS_HOME", str(tmp_path))
    for vendor in VENDORS.values():
        monkeypatch.delenv(vendor.url_variable, raising=False)
        if vendor.key_variable:
            monkeypatch.setenv(vendor.key_variable, "unused")
    return tmp_path


def python(script, *args):
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-c", script, *args], stdin=pipe, stdout=pipe, text=True)


def never_waits():
    raise AssertionError("it waited")


def cost(chamber):
    return chamber.telos("status")["runs"][0]["cost"]


def a_dollar_a_call(*seats, **caps):
    return {"prices": {seat: {"call": 1} for seat in seats}, **caps}


@pytest.mark.parametrize("period", ["run", "day", "month"])
def test_parallel_processes_use_a_cap_up_and_never_pass_it(home, period):
    processes = [python(SPENDER, period, "same" if period == "run" else f"run{n}") for n in range(4)]
    for process in processes:
        process.stdin.close()
    paid = 0
    for process in processes:
        with process:
            paid += process.stdout.read().count("paid")
        assert process.returncode == 0
    # The last call starts at 3.7, where its worst case just fits.
    assert paid == 38


def test_a_call_waits_for_an_open_reservation(home):
    waiting = threading.Event()

    def second():
        with reserved(Budget(), "run", 15, waiting.set):
            return first.dollars

    with reserved(Budget(), "run", 15, never_waits) as first:
        background = Background(second)
        assert waiting.wait(60)
        first.dollars = 5
    assert background.result() == 5


def test_a_killed_process_has_spent_what_it_reserved(home):
    with python(HOLDER) as holder:
        assert holder.stdout.readline() == "held\n"
        holder.kill()
    with pytest.raises(Unavailable, match=r"\$15.00 is spent"), reserved(Budget(), "run", 6, never_waits):
        pass
    with reserved(Budget(), "run", 5, never_waits):
        pass
    assert os.listdir(home / "spending") == ["book.json"]


def test_a_new_day_has_new_room_and_the_month_remembers(home, monkeypatch):
    def spend(day):
        monkeypatch.setattr(time, "gmtime", lambda: (2030, 5, day, 0, 0, 0, 0, 1, 0))
        with reserved(Budget(day=1, month=2), os.urandom(4).hex(), 1, never_waits):
            pass

    spend(1)
    with pytest.raises(Unavailable, match="for a day"):
        spend(1)
    spend(2)
    with pytest.raises(Unavailable, match="for a month"):
        spend(3)


def test_a_damaged_book_is_not_an_empty_one(home):
    (home / "spending").mkdir()
    (home / "spending/book.json").write_text("{")
    with pytest.raises(Unavailable, match="damaged"), reserved(Budget(), "run", 1, never_waits):
        pass


@pytest.mark.parametrize("name", ["claude", "codex", "grok", "gemini"])
def test_the_largest_call_of_a_default_seat_is_priced_and_fits_the_default_cap(home, name):
    seat = USUAL_SEATS[name]
    assert 0 < tariff(Budget(), Line(name, seat, None))(seat.prompt_chars, seat.max_tokens) < Budget().run


def test_a_local_server_is_free_and_a_program_unpriced_unless_the_policy_says(home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://[::1]:1")
    local = Seat("openai-compatible", "m", "http://localhost:1/v1")
    programs = (Seat("command", command=("x",)), Seat("mcp", command=("x",)))
    assert [tariff(Budget(), Line("s", seat, None))(10**6, 10**6) for seat in (USUAL_SEATS["claude"], local)] == [0, 0]
    assert [tariff(Budget(), Line("s", seat, None)) for seat in programs] == [None, None]
    for seat in (USUAL_SEATS["claude"], local, *programs):
        assert tariff(Budget(prices={"s": Price(1, 2, 4)}), Line("s", seat, None))(10**6, 10**6) == 7


@pytest.mark.parametrize(
    "seat",
    [
        Seat("openai", "no-such-model"),
        Seat("openai-compatible", "gpt-4o", "http://localhost.example.invalid/v1"),
        Seat("mcp", base_url="https://example.invalid/mcp", tool="ask"),
    ],
)
def test_an_unknown_price_stops_and_the_remedy_mends_it(home, seat):
    with pytest.raises(Unavailable) as caught:
        tariff(Budget(), Line("s", seat, None))
    assert caught.value.code == "BUDGET_UNAVAILABLE"
    lines = "\n".join(caught.value.remedy.split("`")[1::2]).replace("DOLLARS", "1")
    budget = read_policy(f"version = 1\n[signers]\n{lines}".encode()).budget
    assert tariff(budget, Line("s", seat, None))(10**6, 10**6) == 3


def test_a_run_pauses_at_each_cap_and_repeats_no_call(chamber):
    seats = ("claude", "codex", "grok")
    chamber.convene(["claude", "codex", "agy"], ["grok"], budget=a_dollar_a_call(*seats, run=1))
    result = chamber.build_by_seats()
    for cap in range(1, 5):
        result.unknown("BUDGET_UNAVAILABLE")
        assert len(chamber.server.calls) == cost(chamber) == cap
        chamber.set_policy(budget=a_dollar_a_call(*seats, run=cap + 1))
        result = chamber.telos("build", "--run", result["run"])
    result.ready()
    # Three reviews, the work and the breakout.
    assert len(chamber.server.calls) == cost(chamber) == 5
    assert [len(chamber.calls(seat, "review")) for seat in seats] == [1, 1, 1]


def test_an_adviser_that_does_not_fit_pauses_the_run(chamber):
    chamber.convene(["claude", "agy"], ["grok"], budget=a_dollar_a_call("grok", run=0.5))
    chamber.propose().unknown("BUDGET_UNAVAILABLE")
    assert chamber.counts() == {"claude": 1}


@pytest.mark.parametrize(
    ("fault", "total"),
    [(Fault(text="{}"), 2), (Fault(APPROVE, truncated=True), 2), (Fault(status=500), 2), (Fault(status=429), 1)],
)
def test_a_failed_attempt_is_charged_unless_it_was_turned_away(chamber, fault, total):
    chamber.set_policy(budget=a_dollar_a_call("claude"))
    chamber.script("claude", review=[fault, APPROVE])
    assert authorized(chamber.propose())["reviews"][-1]["call"]["cost"] == cost(chamber) == total


def test_reasoning_beyond_the_reservation_is_charged_and_an_overloaded_server_gets_time(chamber):
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "completion_tokens_details": {"reasoning_tokens": 999_999}}
    replies, times = [Fault(status=503), Fault(APPROVE, truncated=True, usage=usage), Fault(APPROVE, usage=usage)], []

    def reply(prompt):
        times.append(time.monotonic())
        return replies.pop(0)

    chamber.convene(["grok", "agy"], budget={"prices": {"grok": {"output": 1}}})
    chamber.script("grok", review=[reply])
    authorized(chamber.propose())
    assert cost(chamber) == 2 and times[1] - times[0] >= 0.75


def test_a_server_that_is_down_costs_nothing(chamber):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        chamber.env["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        chamber.set_policy(budget=a_dollar_a_call("claude", run=1))
        chamber.propose().unknown("SEAT_UNAVAILABLE")
    assert cost(chamber) == 0


def test_the_cost_is_that_of_the_tokens_used_and_is_shown(chamber, tmp_path):
    chamber.set_policy(budget={"prices": {USUAL_SEATS["claude"].model: {"input": 100, "output": 200}}})
    printed = chamber.plain("propose", "--plan", chamber.plan_file()).stdout
    (run,) = chamber.telos("status")["runs"]
    assert run["cost"] == pytest.approx((run["input_tokens"] * 100 + run["output_tokens"] * 200) / 1e6)
    shown = f"${run['cost']:.2f}"
    assert f"Cost: {shown}" in printed
    assert shown in chamber.plain("status").stdout
    chamber.plain("report", run["run"], "--out", tmp_path / "report.html")
    assert f"<td>{shown}</td>" in (tmp_path / "report.html").read_text()


def test_doctor_is_held_to_the_caps(chamber):
    chamber.set_policy(budget=a_dollar_a_call("claude", day=1))
    assert chamber.telos("doctor").status == 0
    chamber.telos("doctor").unknown("BUDGET_UNAVAILABLE")
    assert chamber.counts() == {"claude": 1}


def test_a_halt_stops_the_next_attempt(chamber):
    key = chamber.person()
    chamber.set_policy(budget=a_dollar_a_call("claude"))

    def halt(prompt):
        with chamber.start("halt", "--reason", "stop", "--key", key) as process:
            assert process.wait() == 0
        return Fault(text="{}")

    chamber.script("claude", review=[halt, APPROVE])
    chamber.propose().blocked("HALTED")
    assert len(chamber.server.calls) == cost(chamber) == 1


def test_a_charter_is_in_each_prompt_once_and_pinned_in_the_call(chamber):
    chamber.write({"charter.md": "Prefer small functions.\n"})
    chamber.set_policy(seats={"claude": {"charter": "charter.md"}})
    run = chamber.build_by_seats().ready()["run"]
    assert [prompt.count("Prefer small functions.") for prompt in chamber.calls("claude")] == [1, 1, 1]
    calls = [event["packet"]["call"] for event in chamber.events(run) if "packet" in event]
    assert {(call["seat"], "charter" in call) for call in calls} == {("agy", False), ("claude", True)}
