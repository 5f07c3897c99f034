"""A real PostgreSQL and the running app, started once for all the checks, and a client for them."""

import atexit
import hashlib
import http.client
import json
import os
import random
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import psycopg
from psycopg.sql import SQL, Identifier, Placeholder

PRODUCT = Path(__file__).resolve().parents[1]
SPEC = json.loads((PRODUCT / "tests/spec.json").read_text(encoding="utf-8"))
DERIVED, ENTITIES = SPEC["derived"], SPEC["entities"]
RECORDS = f"/api/records/{ENTITIES[0]['name']}"
# Debian keeps the server's programs off PATH.
_SERVERS = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: -float(path.parent.name))
ENV = os.environ | {"PATH": os.pathsep.join([*map(str, _SERVERS), os.environ["PATH"]]), "PYTHONDONTWRITEBYTECODE": "1"}


def page(name):
    return (PRODUCT / name).read_text(encoding="utf-8")


def run(*command, given="", **env):
    done = subprocess.run(
        command, cwd=PRODUCT, env=ENV | env, input=given, capture_output=True, encoding="utf-8", timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def scratch():
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def until(is_done, what):
    deadline = time.monotonic() + 60
    while not is_done():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.05)


def url(server, user="owner", name="product"):
    return f"postgresql://{user}@/{name}?host={server}&port=5432"


def sql(address, statement, values=None, tenant=None):
    with psycopg.connect(address) as connection:
        if tenant:
            connection.execute("SELECT set_config('app.tenant', %s, true)", [str(tenant)])
        cursor = connection.execute(statement, values)
        return cursor.fetchall() if cursor.description else cursor.rowcount


def new_server():
    """The folder of a new server with one empty database. It listens on a socket there, and on no port."""
    assert shutil.which("initdb", path=ENV["PATH"]), "these checks need the PostgreSQL server: install it"
    folder = scratch()
    run("initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-A", "trust", "-U", "owner", f"{folder}/data")
    options = f"-F -h '' -p 5432 -k {folder}"
    run("pg_ctl", "start", "-D", f"{folder}/data", "-l", f"{folder}/log", "-o", options)
    atexit.register(run, "pg_ctl", "stop", "-D", f"{folder}/data", "-m", "immediate")
    run("createdb", "--maintenance-db", url(folder, name="postgres"), "product")
    return folder


@cache
def database():
    schema, server = page("schema.sql"), new_server()
    run("psql", "-qX", "-v", "ON_ERROR_STOP=1", url(server), given=schema)
    return server


def as_owner(statement, values=None):
    return sql(url(database()), statement, values)


def as_tenant(tenant, statement, values=None, server=None):
    return sql(url(server or database(), DERIVED["role"]), statement, values, tenant)


def start_app(server):
    """Gives the port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = ENV | {"HOST": "127.0.0.1", "PORT": str(port), "DATABASE_URL": url(server, DERIVED["role"])}
    log = Path(scratch(), "log")
    with log.open("w") as out:
        command = [sys.executable, "serve.py"]
        process = subprocess.Popen(command, cwd=PRODUCT, env=env, stdout=out, stderr=out, start_new_session=True)
    atexit.register(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))

    def is_listening():
        assert process.poll() is None, f"the app ended: {log.read_text()}"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    until(is_listening, "the app to listen")
    return port


@cache
def app():
    return start_app(database())


def call(method, path, body=None, token=None, port=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port or app(), timeout=30)
    headers |= {"Content-Type": "application/json"} | ({"Cookie": f"session={token}"} if token else {})
    connection.request(method, path, None if body is None else json.dumps(body), headers)
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    data = json.loads(text) if text and "json" in response.headers.get("Content-Type", "") else text
    return SimpleNamespace(status=response.status, headers=response.headers, data=data)


def new_tenant():
    return as_owner("INSERT INTO tenants (name) VALUES (%s) RETURNING id", [secrets.token_hex(4)])[0][0]


def new_session(tenant=None, lasts="1 hour"):
    """A token that is put straight into the database, so that the API can be checked before sign-in is built."""
    token = secrets.token_hex()
    ((user,),) = as_owner(
        "INSERT INTO users (tenant_id, email, password_hash) VALUES (%s, %s, '') RETURNING id",
        [tenant or new_tenant(), new_account()["email"]],
    )
    as_owner(
        "INSERT INTO sessions (token_hash, user_id, expires_at) VALUES (%s, %s, now() + %s::interval)",
        [hashlib.sha256(token.encode()).hexdigest(), user, lasts],
    )
    return token


def new_account():
    return {"email": f"{secrets.token_hex(6)}@example.org", "password": secrets.token_hex(8)}


def new_record(entity):
    def value(field):
        return {
            "integer": random.randrange(10**6),
            "boolean": random.random() < 0.5,
            "date": f"20{random.randrange(10, 99)}-03-{random.randrange(10, 28)}",
            "choice": random.choice(field.get("choices", [""])),
        }.get(field["type"], f"w{secrets.token_hex(5)} <b>O'Neil</b> 100% é")

    return {field["name"]: value(field) for field in entity["fields"]}


def insertion(entity, tenant, **changes):
    row = new_record(entity) | {"tenant_id": tenant} | changes
    columns, places = SQL(", ").join(map(Identifier, row)), SQL(", ").join(Placeholder() * len(row))
    return SQL("INSERT INTO {} ({}) VALUES ({})").format(Identifier(entity["name"]), columns, places), [*row.values()]
