"""The records. No query here names a tenant: row-level security does that, in schema.sql."""

import hashlib
import json
import os
from contextlib import suppress
from datetime import date
from pathlib import Path

from flask import abort, g
from psycopg.rows import dict_row
from psycopg.sql import SQL, Identifier, Placeholder
from psycopg_pool import ConnectionPool

PRODUCT = json.loads(Path(__file__).with_name("product.json").read_text(encoding="utf-8"))
LENGTHS = {"text": 200, "note": 10_000}
WANTED = {
    "text": "1 to 200 characters",
    "note": "at most 10,000 characters",
    "integer": "a whole number",
    "boolean": "true or false",
    "date": "a date, as YYYY-MM-DD",
    "choice": "one of its choices",
}
pool = ConnectionPool(
    os.environ["DATABASE_URL"], min_size=2, max_size=8, timeout=4, open=False, kwargs={"row_factory": dict_row}
)


def query(statement, values=()):
    """One transaction, as the request's tenant. Taking the role keeps the isolation even on an owner's connection."""
    tenant = str(g.user["tenant_id"]) if g.get("user") else ""
    with pool.connection() as database:
        database.execute(
            "SELECT set_config('role', %s, true), set_config('app.tenant', %s, true)", (PRODUCT["role"], tenant)
        )
        return database.execute(statement, values).fetchall()


def digest(token):
    return hashlib.sha256(token.encode()).hexdigest()


def is_text(value):
    """PostgreSQL stores neither NUL nor half of a surrogate pair."""
    return isinstance(value, str) and not any(c == "\0" or "\ud800" <= c <= "\udfff" for c in value)


def fields_of(entity):
    return PRODUCT["entities"].get(entity) or abort(404)


def checked(field, value):
    kind = field["type"]
    if kind == "date" and isinstance(value, str):
        with suppress(ValueError):
            return date.fromisoformat(value)
    if (
        (kind in LENGTHS and is_text(value) and len(value) <= LENGTHS[kind] and (kind == "note" or value.strip()))
        or (kind == "integer" and type(value) is int and abs(value) < 2**63)
        or (kind == "boolean" and type(value) is bool)
        or (kind == "choice" and value in field["choices"])
    ):
        return value
    return abort(400, f"{field['name']} must be {WANTED[kind]}")


def run(statement, entity, values):
    fields = fields_of(entity)
    texts = [Identifier(field["name"]) for field in fields if field["type"] in LENGTHS]
    parts = {
        "table": Identifier(entity),
        "columns": SQL(", ").join(Identifier(field["name"]) for field in fields),
        "values": SQL(", ").join(Placeholder() * len(fields)),
        "texts": SQL(", ").join(texts or [SQL("''")]),
    }
    rows = query(SQL(statement).format(**parts), values)
    return [{name: v.isoformat() if isinstance(v, date) else v for name, v in row.items()} for row in rows]


def newest(entity, words=""):
    if words.strip() and is_text(words) and "search" in PRODUCT["capabilities"]:
        match = "to_tsvector('simple', concat_ws(' ', {texts})) @@ plainto_tsquery('simple', %s)"
        return run("SELECT id, {columns} FROM {table} WHERE " + match + " ORDER BY id DESC LIMIT 100", entity, [words])
    return run("SELECT id, {columns} FROM {table} ORDER BY id DESC LIMIT 100", entity, [])


def one(statement, entity, values):
    return (run(statement, entity, values) or abort(404))[0]


def values_of(entity, record):
    return [checked(field, record.get(field["name"])) for field in fields_of(entity)]


def create(entity, record):
    statement = "INSERT INTO {table} ({columns}) VALUES ({values}) RETURNING id, {columns}"
    return one(statement, entity, values_of(entity, record))


def read(entity, number):
    return one("SELECT id, {columns} FROM {table} WHERE id = %s", entity, [number])


def update(entity, number, record):
    statement = "UPDATE {table} SET ({columns}) = ROW({values}) WHERE id = %s RETURNING id, {columns}"
    return one(statement, entity, [*values_of(entity, record), number])


def delete(entity, number):
    one("DELETE FROM {table} WHERE id = %s RETURNING id", entity, [number])
