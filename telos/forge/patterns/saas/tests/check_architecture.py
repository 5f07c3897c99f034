import re
import sys
from importlib.metadata import version

from support import DERIVED, ENTITIES, RECORDS, as_owner, call, new_record, new_session, page


def test_the_api_keeps_each_entitys_records():
    token = new_session()
    for entity in ENTITIES:
        path, first, second = f"/api/records/{entity['name']}", new_record(entity), new_record(entity)
        made = call("POST", path, first, token)
        assert made.status == 201 and made.data.items() >= first.items()
        number, own = made.data["id"], f"{path}/{made.data['id']}"
        assert as_owner(f'SELECT count(*) FROM "{entity["name"]}" WHERE id = %s', [number]) == [(1,)]
        assert call("GET", path, token=token).data == [made.data]
        assert call("PUT", own, second, token).status == 200
        assert call("GET", own, token=token).data.items() >= second.items()
        texts = [second[field["name"]] for field in entity["fields"] if field["type"] in ("text", "note")]
        if texts and "search" in DERIVED["capabilities"]:
            call("POST", path, first, token)
            assert [row["id"] for row in call("GET", f"{path}?q={texts[-1].split()[0]}", token=token).data] == [number]
        assert [call(method, own, token=token).status for method in ("DELETE", "GET")] == [204, 404]


def test_the_api_names_a_bad_field():
    token = new_session()
    for entity in ENTITIES:
        for field in entity["fields"]:
            for wrong in (None, [], 7 if field["type"] in ("text", "note") else "none of these"):
                record = new_record(entity) | {field["name"]: wrong}
                reply = call("POST", f"/api/records/{entity['name']}", record, token)
                assert reply.status == 400 and field["name"] in reply.data["error"]


def test_the_api_serves_only_the_sessions_tenant():
    mine, theirs, record = new_session(), new_session(), new_record(ENTITIES[0])
    own = f"{RECORDS}/{call('POST', RECORDS, record, mine).data['id']}"
    assert call("GET", RECORDS, token=theirs).data == []
    for method in ("GET", "PUT", "DELETE"):
        assert call(method, own, record if method == "PUT" else None, theirs).status == 404
    for token in (None, "unknown", new_session(lasts="-1 hour")):
        assert call("GET", RECORDS, token=token).status == 401


def test_the_page_names_the_installed_stack():
    rows = re.findall(r"(?m)^\| *([^|]+?) *\| *(\d[\d.]*)\+? *\|", page("ARCHITECTURE.md"))
    named = {name.strip("`").lower(): number for name, number in rows}
    running = {
        "python": sys.version_info[:3],
        "postgresql": divmod(int(as_owner("SHOW server_version_num")[0][0]), 10000),
    }
    for name, found in running.items():
        assert tuple(map(int, named.pop(name).split("."))) <= found
    assert named == {name: version(name) for name in DERIVED["stack"]}
    assert DERIVED["server"] in call("GET", RECORDS).headers["Server"]
