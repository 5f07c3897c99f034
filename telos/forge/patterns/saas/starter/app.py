"""The app and its JSON API. Each module in features/ adds to it through `register(app)`."""

from importlib import import_module
from pathlib import Path

import psycopg
import store
from flask import Blueprint, Flask, abort, g, request
from werkzeug.exceptions import HTTPException

records = Blueprint("records", __name__, url_prefix="/api/records/<entity>")


def body():
    given = request.get_json()
    return given if isinstance(given, dict) else abort(400, "the body must be a JSON object")


def identify():
    token = request.cookies.get("session")
    found = store.query("SELECT * FROM session_owner(%s)", [store.digest(token)]) if token else []
    g.user = found[0] if found else None


@records.before_request
def require_user():
    if not g.user:
        abort(401, "sign in first")


@records.get("")
def newest(entity):
    return store.newest(entity, request.args.get("q", ""))


@records.post("")
def create(entity):
    return store.create(entity, body()), 201


@records.get("/<int:number>")
def read(entity, number):
    return store.read(entity, number)


@records.put("/<int:number>")
def update(entity, number):
    return store.update(entity, number, body())


@records.delete("/<int:number>")
def delete(entity, number):
    store.delete(entity, number)
    return "", 204


def unavailable(_error):
    # After a restart of the database, every pooled connection is as dead as this one.
    store.pool.check()
    return {"error": "the database is unavailable"}, 503


def create_app():
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 1 << 20
    store.pool.open()
    app.before_request(identify)
    app.register_blueprint(records)
    app.register_error_handler(HTTPException, lambda error: ({"error": error.description}, error.code))
    app.register_error_handler(psycopg.OperationalError, unavailable)
    for path in sorted(Path(__file__).parent.glob("features/[!_]*.py")):
        import_module(f"features.{path.stem}").register(app)
    return app
