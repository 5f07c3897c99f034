"""The formats stay as they are written down. The verifier here follows `contracts/formats.md` and imports no telos."""

import hmac
import json
import re
import runpy
from pathlib import Path

from blake3 import blake3
from jsonschema import validate
from nacl.signing import VerifyKey

from telos.gate.ledger.evidence import Evidence, Run
from telos.merkle_dag.chain import shortened

ROOT = Path(__file__).parents[2]
LEDGER, PLAN = ((ROOT / "tests/vectors" / name).read_bytes() for name in ("ledger.jsonl", "plan.json"))
RUN = json.loads((ROOT / "tests/vectors/expected.json").read_text())


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def hashed(kind, data):
    return "blake3:" + blake3(f"telos/1/{kind}\n".encode() + data).hexdigest()


def schema(name):
    return json.loads((ROOT / f"contracts/schemas/{name}.json").read_text())


def test_the_schemas_come_from_the_types():
    for path, text in runpy.run_path(str(ROOT / "scripts/schemas"))["FILES"].items():
        assert path.read_text(encoding="utf-8") == text, "run scripts/schemas"


def test_the_frozen_run_still_opens_whole():
    run = Evidence(RUN["run"], LEDGER, PLAN).opened
    assert isinstance(run, Run)
    assert (run.plan.hash, sorted(run.settlements)) == (RUN["plan"], ["shout", "slug"])


def test_a_second_verifier_gets_the_same_chain():
    previous, events = "", []
    for seq, line in enumerate(LEDGER.splitlines()):
        record, signature = json.loads(line)["record"], bytes.fromhex(json.loads(line)["signature"])
        VerifyKey(bytes.fromhex(record["signer"][8:])).verify(b"telos/1/record-signature\n" + line[10:-144], signature)
        assert (record["seq"], record["previous"]) == (seq, previous)
        validate(record["event"], schema("ledger-event"))
        previous = hashed("record", line)
        events.append(record["event"])
    assert hashed("record", LEDGER.splitlines()[0])[7:19] == RUN["run"]
    manifests = {hashed("manifest", canonical(e["manifest"])) for e in events if e["type"] == "briefed"}
    reviews = [event for event in events if event["type"] == "reviewed"]
    for review in reviews:
        secret = f"the secret of {review['packet']['call']['seat']}".encode()
        assert (
            hmac.new(secret, b"telos/1/packet\n" + canonical(review["packet"]), "sha256").hexdigest() == review["hmac"]
        )
        assert review["packet"]["manifest"] in manifests
    changes = [a for e in events for a in (*e.get("frozen", ()), *e.get("artifacts", ()))]
    rows = sorted([a["path"], None, [a["after"]["hash"], a["after"]["mode"]]] for a in changes)
    assert reviews[-1]["packet"]["work"] == hashed("tree", canonical(rows))


def test_a_second_verifier_puts_short_lines_back_in_full():
    first, *short = shortened(LEDGER).splitlines()
    lines = [first]
    for line in short:
        events = b"".join(canonical(json.loads(each)["record"]["event"]) for each in lines)
        for whole in re.findall(rb'"blake3:[0-9a-f]{64}"', events):
            line = line.replace(whole[:20] + b'"', whole)
        before = json.loads(lines[-1])["record"]
        rest = {"format": 1, "previous": hashed("record", lines[-1]), "seq": len(lines), "signer": before["signer"]}
        lines.append(line.replace(b'"seq":%d}' % len(lines), canonical(rest)[1:]))
    assert lines == LEDGER.splitlines() and sum(map(len, short)) < len(LEDGER) * 0.75


def test_a_second_verifier_gets_the_same_plan_hashes():
    plan, effective = json.loads(PLAN), {}
    validate(plan, schema("compiled-plan"))
    files = {path: [entry["hash"], entry["mode"]] for path, entry in plan["files"].items()}
    owned = {path for node in plan["nodes"] for path in node["task"]["tests"]}
    shared = hashed("spec", canonical({"files": {p: files[p] for p in files.keys() - owned}, "suites": []}))
    for node in plan["nodes"]:
        tests = {path: files[path] for path in node["task"]["tests"]}
        spec = hashed("spec", canonical({"task": node["task"], "tests": tests, "shared": shared}))
        lineage = sorted(effective[parent] for parent in node.get("parents", ()))
        effective[node["task"]["id"]] = hashed("effective", canonical({"spec": spec, "parents": lineage}))
        assert (node["spec"], node["effective"]) == (spec, effective[node["task"]["id"]])
    whole = {"goal": plan["goal"], "tasks": sorted(effective.values()), "files": plan["files"], "change": ""}
    assert hashed("plan", canonical(whole | {"retires": [], "suites": [], "obligations": []})) == RUN["plan"]
