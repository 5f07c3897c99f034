import re
from http.cookies import SimpleCookie

from support import DERIVED, ENTITIES, RECORDS, as_owner, call, new_account, new_record, new_session


def session(reply, status):
    assert reply.status == status, reply.data
    cookie = SimpleCookie(reply.headers["Set-Cookie"])["session"]
    assert cookie["httponly"] and cookie["samesite"].lower() in ("lax", "strict")
    return cookie.value


def test_only_the_right_password_signs_in():
    account = new_account()
    assert call("POST", "/api/signup", account | {"password": "too short"}).status == 400
    made = call("POST", RECORDS, new_record(ENTITIES[0]), session(call("POST", "/api/signup", account), 201))
    assert call("POST", "/api/signup", account).status == 409
    wrong = call("POST", "/api/signin", account | {"password": "not the password"})
    unknown = call("POST", "/api/signin", new_account())
    assert (wrong.status, unknown.status, wrong.data) == (401, 401, unknown.data)
    assert call("GET", RECORDS, token=session(call("POST", "/api/signin", account), 200)).data == [made.data]


def test_signing_out_ends_the_session():
    token = new_session()
    assert call("GET", RECORDS, token=token).status == 200
    assert call("POST", "/api/signout", {}, token).status < 300
    assert call("GET", RECORDS, token=token).status == 401


def test_passwords_are_stored_salted():
    password, stored = new_account()["password"], set()
    for account in (new_account(), new_account()):
        session(call("POST", "/api/signup", account | {"password": password}), 201)
        stored.add(as_owner("SELECT password_hash FROM users WHERE email = %s", [account["email"]])[0][0])
    assert len(stored) == 2 and password not in str(stored)


def test_only_an_invitation_shares_a_tenant():
    token = new_session()
    made = call("POST", RECORDS, new_record(ENTITIES[0]), token).data
    assert call("GET", RECORDS, token=session(call("POST", "/api/signup", new_account()), 201)).data == []
    invited = call("POST", "/api/invitations", {}, token)
    assert invited.status == (201 if "invitations" in DERIVED["capabilities"] else 404)
    if invited.status == 201:
        code = {"invitation": invited.data["code"]}
        assert call("GET", RECORDS, token=session(call("POST", "/api/signup", new_account() | code), 201)).data == [
            made
        ]
        assert call("POST", "/api/signup", new_account() | code).status == 400
        assert call("POST", "/api/invitations", {}).status == 401


def test_a_write_from_another_site_is_refused():
    token = new_session()
    assert call("POST", RECORDS, new_record(ENTITIES[0]), token, Origin="https://other.example").status == 403
    assert call("GET", RECORDS, token=token).data == []


def replies():
    return [call("GET", path, token=token) for path in ("/", RECORDS, "/missing") for token in (None, new_session())]


def test_every_response_has_the_headers():
    for reply in replies():
        assert (reply.headers["X-Content-Type-Options"], reply.headers["Referrer-Policy"]) == ("nosniff", "same-origin")
        assert int(re.search(r"max-age=(\d+)", reply.headers["Strict-Transport-Security"])[1]) >= 365 * 86400


def test_the_content_security_policy_is_strict():
    for reply in replies():
        directives = [
            part.split() for part in reply.headers.get("Content-Security-Policy", "").split(";") if part.strip()
        ]
        assert {words[0] for words in directives} >= {"default-src", "base-uri", "form-action", "frame-ancestors"}
        assert {source for words in directives for source in words[1:]} <= {"'self'", "'none'"}
