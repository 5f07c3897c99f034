"""Accounts, sessions, and the headers on every response."""

import re
import secrets
from functools import cache
from urllib.parse import urlsplit

import psycopg
from app import body, require_user
from flask import Blueprint, abort, after_this_request, request
from store import PRODUCT, digest, is_text, query
from werkzeug.security import check_password_hash, generate_password_hash

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Strict-Transport-Security": "max-age=31536000",
}
HAS_TEAMS = "invitations" in PRODUCT["capabilities"]
api = Blueprint("security", __name__, url_prefix="/api")


def text(given, name):
    value = given.get(name, "")
    return value if is_text(value) and len(value) <= 254 else abort(400, f"{name} must be at most 254 characters")


def open_session(user):
    token = secrets.token_urlsafe(32)
    query("SELECT open_session(%s, %s)", [digest(token), user])
    is_local = urlsplit(request.host_url).hostname in ("127.0.0.1", "localhost")

    @after_this_request
    def keep(response):
        response.set_cookie("session", token, max_age=14 * 86400, httponly=True, samesite="Lax", secure=not is_local)
        return response


def sign_up(given):
    email, password, code = text(given, "email").strip().lower(), text(given, "password"), text(given, "invitation")
    if not re.fullmatch(r"[^@\s]+@[^@\s]+", email):
        abort(400, "email must be an address")
    if len(password) < 10:
        abort(400, "password must be at least 10 characters")
    account = [email, generate_password_hash(password)]
    try:
        if code and HAS_TEAMS:
            (user,) = query("SELECT join_tenant(%s, %s, %s) AS id", [*account, digest(code)])
        else:
            (user,) = query("SELECT sign_up(%s, %s) AS id", account)
    except psycopg.errors.UniqueViolation:
        abort(409, "this email has an account already")
    open_session(user["id"] or abort(400, "this invitation is used, expired or unknown"))


@cache
def nobody():
    """Checked in place of a missing account, so that the time taken does not tell which emails have one."""
    return {"id": None, "password_hash": generate_password_hash(secrets.token_hex())}


def sign_in(given):
    (user,) = query("SELECT * FROM credentials(%s)", [text(given, "email").strip().lower()]) or [nobody()]
    if not check_password_hash(user["password_hash"], text(given, "password")):
        abort(401, "the email or the password is wrong")
    open_session(user["id"])


def sign_out():
    query("SELECT close_session(%s)", [digest(request.cookies.get("session", ""))])


def invite():
    require_user()
    code = secrets.token_urlsafe(24)
    query("SELECT invite(%s)", [digest(code)])
    return code


@api.post("/signup")
def signup():
    sign_up(body())
    return {}, 201


@api.post("/signin")
def signin():
    sign_in(body())
    return {}


@api.post("/signout")
def signout():
    sign_out()
    return {}


@api.before_app_request
def refuse_other_sites():
    origin = request.headers.get("Origin")
    if request.method not in ("GET", "HEAD") and origin and origin.partition("://")[2] != request.host:
        abort(403, "this request comes from another site")


@api.after_app_request
def add_headers(response):
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def register(app):
    app.register_blueprint(api)
    if HAS_TEAMS:
        app.add_url_rule("/api/invitations", "invitations", lambda: ({"code": invite()}, 201), methods=["POST"])
