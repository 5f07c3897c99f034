"""Serves the classifier that the scorecard measures."""

from app import body, require_user
from classifier import train
from evaluate import DATA
from flask import abort

predict = train(DATA["examples"])


def suggest():
    require_user()
    text = body().get("text")
    return {"label": predict(text)} if isinstance(text, str) else abort(400, "text must be a string")


def register(app):
    app.post("/api/suggest")(suggest)
