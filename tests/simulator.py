"""A run in memory, with real keys and real signed ledger bytes. A test builds an honest one and breaks one thing.

run = Simulator().reviewed().authorized().built().passed().closed()   # or Simulator().honest()
run.done()                                   # the verdict, with the facts that an honest disk would give
run.done(facts=run.facts(conflicts=["a"]))   # one fact changed
run.done([run.evidence(ledger=cut)])         # one piece of evidence changed
"""

import hashlib
from dataclasses import replace as with_fields

import msgspec
from msgspec.structs import replace

from telos.gate.decide import decide
from telos.gate.done import done
from telos.gate.edits import Edit
from telos.gate.facts import Facts, Tested
from telos.gate.ledger.events import (
    Briefed,
    Closed,
    Decided,
    Disposed,
    Drafted,
    Held,
    Opened,
    Planned,
    Reviewed,
    Settled,
)
from telos.gate.ledger.evidence import Evidence
from telos.gate.ledger.history import History
from telos.gate.policy import Policy
from telos.gate.protection import Steers
from telos.gate.requests import Answer, People
from telos.gate.review.breakout import breakout
from telos.gate.review.judgment import Call, Judgment, Packet, Sent
from telos.gate.review.packets import DOCUMENT, Council
from telos.gate.testing.outcomes import Case, Report
from telos.gate.testing.suite_runs import SuiteRuns
from telos.merkle_dag.chain import signed_line
from telos.merkle_dag.hashing import content_hash, digest, packet_hmac, public_key
from telos.merkle_dag.lineage import Frozen, hashed, plan_bytes
from telos.merkle_dag.plan import Plan, Task
from telos.merkle_dag.tree import FILE, Artifact, Entry, tree_hash

SEED = bytes(range(32))
OWNER, REVIEWER = "ssh-ed25519 AAAAowner", "ssh-ed25519 AAAAreviewer"
COMMIT = "c" * 40
EXISTING_TEST = "tests/test_calc.py::test_add"
SLUG = Task("slug", "slugify joins lowercased words", ("slug.py",), ("tests/test_slug.py",))


def entry(text, mode=FILE):
    data = text.encode()
    return Entry(content_hash(data), mode, hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest())


def policy_of(required=("claude", "agy"), advisory=(), **tables):
    signers = {
        "ci": {"key": public_key(SEED), "role": "controller"},
        "ana": {"key": OWNER, "role": "owner"},
        "rui": {"key": REVIEWER, "role": "reviewer"},
    }
    usual = {"version": 1, "signers": signers, "suites": [{"runner": "pytest", "command": ["pytest"]}]}
    return msgspec.convert(usual | {"council": {"required": required, "advisory": advisory}} | tables, Policy)


def plan_of(*tasks, files=None, goal="Add slugify", **fields):
    """Parents come first. Unless `files` gives their text, each test file that a task names is frozen."""
    tasks = tasks or (SLUG,)
    if files is None:
        files = {test.partition("::")[0]: "assert it" for task in tasks for test in (*task.tests, *task.held_out)}
    return hashed(Plan(1, "", goal, (), {path: entry(text) for path, text in files.items()}, **fields), tasks)


def secret_of(seat):
    return f"the secret of {seat}".encode()


def codes(result):
    return [finding.code for finding in result.findings]


class Simulator:
    """`opened` sets fields of the first record. The steps return the simulator, so that they chain."""

    def __init__(self, policy=None, plan=None, *, seed=SEED, at=1_000_000.0, **opened):
        self.policy, self.seed, self.at = policy or policy_of(), seed, at
        self.ledger, self.history, self.answers, self.calls = b"", History(), [], 0
        self.append(replace(Opened("plan", "Add slugify", "nonce", COMMIT, COMMIT, {}), **opened))
        self.adopt(plan or plan_of())

    def append(self, *events, seed=None):
        for event in events:
            self.at += 1
            line = signed_line(seed or self.seed, len(self.history.records), self.history.head, self.at, event) + b"\n"
            self.ledger += line
            self.history.extend(line, signatures=False)
        return self

    def adopt(self, plan, **fields):
        self.plan = plan
        frozen = tuple(Artifact(path, None, after) for path, after in sorted(plan.files.items()))
        proofs = tuple(sorted({test for task in plan.tasks for test in (*task.tests, *task.held_out)}))
        return self.append(replace(Planned(plan.hash, frozen, proofs), **fields))

    def call(self, seat, **fields):
        self.calls += 1
        settings = self.policy.seat(seat)
        usual = Call(seat, settings.provider, settings.model or "agy-1", f"id_{self.calls}", "request", "response")
        return replace(usual, **fields)

    def draft(self, seat, candidate, raised=(), closed=None, **call):
        return self.append(Drafted(self.call(seat, **call), candidate, True, tuple(raised), closed or {}))

    def manifest(self, stage="review"):
        """All that a model seat has to be sent."""
        plan, inputs = self.plan, self.history.opened.inputs
        hidden = Frozen(plan.tasks, plan.files).held_out if stage == "breakout" else ()
        changed = [path for task in plan.tasks for path in task.writes] if plan.change else []
        if stage == "breakout":
            changed = [a.path for a in self.history.artifacts(plan) if a.path not in plan.files]
        return (
            Sent("plan", "plan", plan.hash),
            *(Sent("test", path, frozen.hash) for path, frozen in plan.files.items() if path not in hidden),
            *(Sent("document", n.removeprefix(DOCUMENT), h) for n, h in inputs.items() if n.startswith(DOCUMENT)),
            *(Sent("diff", path, content_hash(path.encode())) for path in changed),
        )

    def review(self, seat, decision="approve", *concerns, stage="review", sent=None, call=None, packet=None,
               secret=None, **judgment):  # fmt: skip
        """One packet. `call`, `packet` and the other keywords set fields of its call, itself and its judgment."""
        sent = self.manifest(stage) if sent is None else tuple(sent)
        made = Packet(
            self.history.run, self.plan.hash, stage, "nonce", digest("manifest", sent), self.call(seat, **call or {}),
            Judgment(decision, "scripted", concerns, **judgment), self.work if stage == "breakout" else "",
        )  # fmt: skip
        made = replace(made, **packet or {})
        briefed = [] if digest("manifest", sent) in self.history.manifests else [Briefed(sent)]
        return self.append(*briefed, Reviewed(made, packet_hmac(secret or secret_of(seat), made)))

    def reviewed(self, *seats):
        """These seats, or else the required ones, approve."""
        for seat in seats or self.policy.council.required:
            self.review(seat)
        return self

    def authorized(self):
        return self.append(Decided(self.plan.hash, "authorized"))

    def hold(self, concern, risk="application", paths=("slug.py",), seconds=60, **fields):
        return self.append(Held(concern.id, paths, risk, self.at + seconds, **fields))

    def dispose(self, concern, state, subject=None, **fields):
        return self.append(Disposed(concern.id, state, subject or self.plan.hash, **fields))

    def expire(self, concern):
        self.at = self.history.concerns[concern.id].until
        return self.dispose(concern, "expired-unresolved")

    def settle(self, task_id, files=None, **fields):
        """`files` is the text that the task leaves at each path. By default it writes all that it declares."""
        (node,) = (node for node in self.plan.nodes if node.task.id == task_id)
        earlier = [s for name, s in self.history.settlements(self.plan).items() if name != task_id]
        latest = {artifact.path: artifact.after for settled in earlier for artifact in settled.artifacts}
        files = dict.fromkeys(node.task.writes, f"by {task_id}") if files is None else files
        artifacts = tuple(Artifact(p, latest.get(p), None if t is None else entry(t)) for p, t in files.items())
        failed = tuple(map(_test_id, node.task.tests)) if node.task.proof == "new" else ()
        return self.append(replace(Settled(task_id, node.effective, "worker", artifacts, failed), **fields))

    def built(self, **fields):
        for task in self.plan.tasks:
            self.settle(task.id, **fields)
        return self

    def passed(self):
        """The first required model seat, if there is one, passes the work in a breakout."""
        for seat in [*filter(self.policy.is_model, self.policy.council.required)][:1]:
            self.review(seat, stage="breakout")
        return self

    def closed(self):
        return self.append(Closed(self.plan.hash))

    def honest(self):
        return self.reviewed().authorized().built().passed().closed()

    def answer(self, request, decision="approve", key=OWNER):
        """A person's answer to the request with that hash, as the gate gets it once its signature holds."""
        self.at += 1
        self.answers.append(Answer(1, request, decision, "a reason", key, self.at))
        return self

    @property
    def work(self):
        return tree_hash(self.history.artifacts(self.plan))

    @property
    def secrets(self):
        return {seat: secret_of(seat) for seat in self.policy.reviewers}

    @property
    def council(self):
        return Council(self.policy, self.plan, self.history, self.secrets)

    def decide(self):
        return decide(self.council, People(self.policy, self.answers))

    def breakout(self):
        return breakout(self.council, People(self.policy, self.answers))

    def evidence(self, **fields):
        return with_fields(Evidence(self.history.run, self.ledger, plan_bytes(self.plan), self.secrets), **fields)

    def tested(self, outcomes=None, **fields):
        """Every test and check passes, but for `outcomes`, which maps a test's id to its outcome or to None."""
        tasks = self.plan.tasks
        named = [*(s for t in tasks for s in (*t.tests, *t.held_out)), *(o.check for o in self.plan.obligations)]
        seen = dict.fromkeys((EXISTING_TEST, *map(_test_id, named)), "passed") | (outcomes or {})
        cases = {test: Case(outcome) for test, outcome in seen.items() if outcome}
        listing = Report({EXISTING_TEST: Case("listed")})
        runs = [SuiteRuns(suite, Report(cases), listing) for suite in self.policy.suites]
        checks = {task.check: Case("passed") for task in tasks if task.check}
        edits = {
            a.path: Edit(a.before and a.before.hash, a.after and a.after.hash)
            for a in self.history.artifacts(self.plan)
        }
        steering = {path: Steers("it steers the test runner") for path in edits if path == "conftest.py"}
        sides = dict.fromkeys(self.plan.files, "tests")
        return with_fields(Tested(self.policy.suites, runs, cases, checks, edits, {}, sides, steering), **fields)

    def facts(self, **fields):
        files = {artifact.path: artifact for artifact in self.history.artifacts(self.plan)}
        return with_fields(Facts(files, answers=self.answers, tested=self.tested()), **fields)

    def done(self, evidence=None, facts=None):
        return done(self.policy, [self.evidence()] if evidence is None else evidence, facts or self.facts())


def _test_id(selector):
    return selector if "::" in selector else f"{selector}::test_it"
