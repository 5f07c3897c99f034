"""Healthy means that the database answers. When it does not, the app's own handler gives 503."""

from store import query


def health():
    query("SELECT 1")
    return {"status": "ok"}


def register(app):
    app.get("/healthz")(health)
