import re
import time
from concurrent.futures import ThreadPoolExecutor

from support import (
    ENTITIES,
    RECORDS,
    SPEC,
    as_owner,
    as_tenant,
    call,
    database,
    insertion,
    new_record,
    new_server,
    new_session,
    new_tenant,
    page,
    run,
    scratch,
    sql,
    start_app,
    until,
    url,
)

TARGETS = SPEC["targets"]


def test_the_health_check_follows_the_database():
    assert call("GET", "/healthz").status == 200
    control = url(database(), name="postgres")
    sql(control, "ALTER DATABASE product ALLOW_CONNECTIONS false")
    try:
        ending = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'product'"
        until(lambda: not sql(control, ending), "the connections to end")
        assert call("GET", "/healthz").status == 503
    finally:
        sql(control, "ALTER DATABASE product ALLOW_CONNECTIONS true")
    until(lambda: all(call("GET", "/healthz").status == 200 for _ in range(30)), "the app to recover")


def p95_under_load(tokens):
    """Latency counts from when a request was due, so a server that falls behind cannot hide its queue."""
    rate, start = TARGETS["requests_per_second"], time.monotonic()

    def send(n):
        due, token = start + n / rate, tokens[n % len(tokens)]
        time.sleep(max(0, due - time.monotonic()))
        reply = call("GET", RECORDS, token=token) if n % 5 else call("POST", RECORDS, new_record(ENTITIES[0]), token)
        assert reply.status in (200, 201), reply.data
        return (time.monotonic() - due) * 1000

    with ThreadPoolExecutor(32) as clients:
        latencies = sorted(clients.map(send, range(2 * rate)))
    return latencies[int(0.95 * len(latencies))]


def test_a_short_load_meets_the_targets():
    assert call("GET", "/healthz").status == 200
    tokens = [new_session() for _ in range(4)]
    # A busy machine can spoil one run. A slow app spoils all three.
    for _ in range(3):
        if (p95 := p95_under_load(tokens)) <= TARGETS["p95_ms"]:
            break
    assert p95 <= TARGETS["p95_ms"]


def test_a_backup_is_restored_on_a_new_server():
    sections = dict(re.findall(r"(?ms)^## (Back up|Restore)\s.*?^```sh\n(.*?)^```", page("OPERATIONS.md")))
    mine, theirs, file, server = new_tenant(), new_tenant(), f"{scratch()}/backup", new_server()
    token = new_session(mine)
    for entity in ENTITIES:
        for tenant in (mine, theirs):
            as_owner(*insertion(entity, tenant))
    run("sh", "-ec", sections["Back up"], ADMIN_URL=url(database()), BACKUP=file)
    start = time.monotonic()
    run("sh", "-ec", sections["Restore"], ADMIN_URL=url(server), BACKUP=file)
    assert time.monotonic() - start <= TARGETS["restore_seconds"]
    for (table,) in as_owner("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        rows = f'SELECT ROW(t.*)::text FROM "{table}" t ORDER BY 1'
        assert sql(url(server), rows) == as_owner(rows)
    for entity in ENTITIES:
        assert as_tenant(mine, f'SELECT tenant_id FROM "{entity["name"]}"', server=server) == [(mine,)]
    assert call("POST", RECORDS, new_record(ENTITIES[0]), token, port=start_app(server)).status == 201
