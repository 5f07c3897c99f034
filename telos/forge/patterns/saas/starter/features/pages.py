"""The pages: plain forms, rendered on the server, with no script."""

from contextlib import suppress

import store
from features import security
from features.suggest import predict
from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from store import PRODUCT
from werkzeug.exceptions import BadRequest, Conflict, HTTPException, Unauthorized

pages = Blueprint("pages", __name__)
SUGGESTION = PRODUCT["suggestion"]


def go_to(entity=None):
    return redirect(url_for("pages.records", entity=entity or next(iter(PRODUCT["entities"]))), 303)


@pages.before_request
def require_user():
    return redirect("/signin", 303) if request.path.startswith("/app") and not g.user else None


@pages.errorhandler(HTTPException)
def failed(error):
    return render_template("message.html", heading=error.name, text=error.description), error.code


@pages.get("/")
def home():
    # The labelled examples may be customers' own words, so the public page shows none of them.
    shown = [(text, predict(text)) for text in PRODUCT["brand"]["samples"]]
    (field,) = (field for field in store.fields_of(SUGGESTION["entity"]) if field["name"] == SUGGESTION["suggests"])
    blanks = [("", choice) for choice in field["choices"][:4]]
    return go_to() if g.user else render_template("home.html", shown=shown or blanks)


@pages.route("/<any(signup, signin):action>", methods=["GET", "POST"])
def account(action):
    if request.method != "POST":
        return render_template("account.html", is_new=action == "signup")
    try:
        (security.sign_up if action == "signup" else security.sign_in)(request.form)
    except (BadRequest, Conflict, Unauthorized) as error:
        return render_template("account.html", is_new=action == "signup", problem=error.description), error.code
    return go_to()


@pages.post("/signout")
def signout():
    security.sign_out()
    return redirect("/", 303)


@pages.post("/app")
def invite():
    link = f"/signup?invitation={security.invite()}" if security.HAS_TEAMS else abort(404)
    text = "Copy this link for a colleague. It works once, within seven days."
    return render_template("message.html", heading="Invite a colleague", text=text, link=link)


def submitted(entity):
    record = request.form.to_dict()
    for field in store.fields_of(entity):
        name = field["name"]
        if field["type"] == "boolean":
            record[name] = name in record
        elif field["type"] == "integer":
            with suppress(ValueError):
                record[name] = int(record.get(name, ""))
    if entity == SUGGESTION["entity"] and not record.get(SUGGESTION["suggests"]):
        record[SUGGESTION["suggests"]] = predict(record.get(SUGGESTION["reads"], ""))
    return record


@pages.route("/app/<entity>", methods=["GET", "POST"])
def records(entity):
    problem = None
    if request.method == "POST":
        try:
            store.create(entity, submitted(entity))
            return go_to(entity)
        except BadRequest as error:
            problem = error.description
    rows = store.newest(entity, request.args.get("q", ""))
    page = render_template("records.html", entity=entity, fields=store.fields_of(entity), rows=rows, problem=problem)
    return page, 400 if problem else 200


@pages.post("/app/<entity>/<int:number>/delete")
def delete(entity, number):
    store.delete(entity, number)
    return go_to(entity)


def register(app):
    app.jinja_env.globals["product"] = PRODUCT
    app.jinja_env.filters["words"] = lambda name: name.replace("_", " ")
    app.register_blueprint(pages)
