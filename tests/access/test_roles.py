"""What each role opens, and whose name goes on record."""

import re
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from fastapi import APIRouter, Depends, FastAPI
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient

from sluicegate.actors import Actor, Role
from sluicegate.admin.app import build_app
from sluicegate.admin.roles import admin_unless_stated, roles_stated
from tests.access.office import Caller, events, grantable, holder, mark, operator, waiting

OPEN = {
    *("GET /healthz", "GET /readyz", "GET /metrics", "GET /docs", "GET /openapi.json", "HEAD /openapi.json"),
    *("GET /", "GET /console/", "GET /console/static/console.css", "GET /console/static/{name}"),
    *("GET /console/login", "POST /console/login", "GET /console/login/oidc", "GET /console/login/oidc/callback"),
    *("GET /v1/hooks", "POST /v1/hooks"),
}
OPENS = {
    "viewer": {"viewer"},
    "approver": {"viewer", "approver"},
    "host": {"host"},
    "admin": {"viewer", "approver", "host", "admin"},
}
ROUTES = {
    f"{method} {route.path}": set(roles_stated(route.dependant)) if hasattr(route, "dependant") else set()
    for route in iter_route_contexts(build_app(MagicMock()).routes)
    for method in route.methods
}


def test_every_route_states_its_role():
    assert {route for route, roles in ROUTES.items() if not roles} == OPEN


def test_a_route_that_states_no_role_is_for_admins_alone():
    async def holder_of(token, _):
        return Actor("someone", Role(token))

    app, router = FastAPI(), APIRouter()
    router.add_api_route("/new", lambda: None)
    app.include_router(router, dependencies=[Depends(admin_unless_stated)])
    app.state.instance = MagicMock(**{"access.holder_of": holder_of})
    with TestClient(app) as client:
        opened = [role for role in OPENS if client.get("/new", headers={"Authorization": f"Bearer {role}"}).is_success]
    assert opened == ["admin"]


def test_what_a_role_may_change():
    def changes(role):
        return {route for route, roles in ROUTES.items() if role in roles and not route.startswith("GET ")}

    assert changes("viewer") == {"POST /v1/console/links", "POST /console/logout"}
    assert {route.split("/")[2] for route in changes("approver")} == {"approvals", "grants"}
    assert {route.split("/")[2] for route in changes("host")} == {"sessions", "handoffs"}


def test_the_docs_give_each_routes_role():
    page = (Path(__file__).parents[2] / "docs/reference/admin-api.md").read_text()
    listed = {
        route: set(roles.split(", ")) for route, roles in re.findall(r"^\| `(\w+ /v1/\S+)` \| (.*?) \|", page, re.M)
    }
    assert listed == {
        route: roles or {"hook"} for route, roles in ROUTES.items() if " /v1/" in route and "/v1/records" not in route
    }


@pytest.mark.parametrize("role", [None, "viewer", "approver", "host"])
def test_a_route_answers_only_to_its_roles(gate, role):
    caller = holder(gate, f"walking-{role}", role) if role else Caller(gate)
    signed_in = caller.sign_in().status_code == 303
    assert signed_in == (role in ("viewer", "approver"))
    form = {"csrf": caller.csrf()} if signed_in else {}
    for route in sorted(ROUTES.keys() - OPEN - {"POST /console/logout"}):
        method, path = re.sub("{.*?}", "x", route.replace("{verb}", "approve")).split()
        in_console = path.startswith("/console")
        answer = caller.request(method, path, **({"data": form} if in_console else {}))
        if in_console and not signed_in:
            assert answer.headers["Location"].startswith("/console/login"), route
        elif role is None:
            assert answer.status_code == 401, route
        else:
            assert ("This needs the role" in answer.text) == (not ROUTES[route] & OPENS[role]), route
            assert answer.status_code == 403 or ROUTES[route] & OPENS[role], route


def test_no_named_token_opens_the_hook_and_the_hooks_token_opens_nothing_else(gate):
    assert holder(gate, "root", "admin").post("/v1/hooks", json={}).status_code == 401
    hook = Caller(gate, (gate.state.path / "hook.token").read_text().strip())
    assert (hook.get("/v1/status").status_code, hook.sign_in(name="Ann").status_code) == (401, 401)


def test_a_viewer_is_shown_no_token(gate):
    session, viewer = gate.session(tainted=True), holder(gate, "vic", "viewer")
    with gate.client(session) as client:
        url = f"https://tracker.corp.example/{session['token']}?a={session['agent_token']}"
        approval = client.post(url, json={"note": viewer.token}).headers["X-Sluicegate-Approval"]
    decision = viewer.get(f"/v1/approvals/{approval}").json()["decision"]
    viewer.sign_in()
    pages = [route[4:] for route, roles in ROUTES.items() if route.startswith("GET ") and "viewer" in roles]
    pages += [f"/v1/records/{kind}/{{id}}" for kind in ("session", "approval", "entry")]
    shown = "".join(
        viewer.get(page.replace("{id}", each)).text for page in pages for each in (session["id"], approval, decision)
    )
    assert "tracker.corp.example" in shown
    assert set(re.findall(r"(sg[a-z])_[0-9a-f]{64}", shown)) == {"sgc"}  # Its own form's.


def test_a_host_sees_and_ends_only_the_sessions_that_it_made(gate):
    bot, other = holder(gate, "bot", "host"), holder(gate, "other-bot", "host")
    own = bot.post("/v1/sessions", json={"tainted": True, "owner": "ann"}).json()
    theirs = other.post("/v1/sessions", json={"owner": "bot"}).json()
    assert [each["id"] for each in bot.get("/v1/sessions").json()] == [own["id"]]
    assert bot.get("/v1/sessions", params={"owner": "bot"}).json() == []
    for session in (theirs, gate.session(owner="bot (token)")):
        path = f"/v1/sessions/{session['id']}"
        assert (bot.get(path).status_code, bot.post(f"{path}/end").status_code) == (404, 404)
        assert bot.get("/v1/grants", params={"session": session["id"]}).status_code == 404
        assert gate.show(session)["state"] == "live"
    assert bot.get("/v1/grants", params={"session": own["id"]}).json() == []

    approval = f"/v1/approvals/{waiting(gate, own)}"
    assert (bot.get(approval).json()["state"], other.get(approval).status_code) == ("pending", 404)
    assert bot.post(f"{approval}/approve").status_code == 403
    assert holder(gate, "bot", "host").post(f"/v1/sessions/{own['id']}/end").json()["state"] == "ended"


def test_a_host_cannot_bind_a_server_that_anothers_session_has(gate):
    bot, other = holder(gate, "bot", "host"), holder(gate, "other-bot", "host")
    made = [bot.post("/v1/sessions", json={"bind": ["spare"]}).json() for _ in range(2)]
    assert other.post("/v1/sessions", json={"bind": ["spare"]}).status_code == 409
    for session in made:
        bot.post(f"/v1/sessions/{session['id']}/end")
    assert other.post("/v1/sessions", json={"bind": ["spare"]}).status_code == 201


def test_a_host_finishes_only_its_own_handoffs(gate):
    bot, other = holder(gate, "bot", "host"), holder(gate, "other-bot", "host")
    begun = bot.post("/v1/handoffs", json={"name": "support", "scope": {"action": ["greet"]}}).json()
    path, intent = f"/v1/handoffs/{begun['id']}", {"intent": {"action": "greet"}}
    assert other.post(f"{path}/intent", json=intent).status_code == 404
    assert other.post(f"{path}/reply", json={"template": "hello"}).status_code == 404
    clean = bot.post(f"{path}/intent", json=intent).json()["session"]
    assert [each.get(f"/v1/sessions/{clean['id']}").status_code for each in (bot, other)] == [200, 404]


def test_a_tokens_name_stands_and_a_typed_one_is_marked(gate):
    dana, start = holder(gate, "dana", "approver"), mark(gate)
    first, second = waiting(gate), waiting(gate)
    approved = dana.post(f"/v1/approvals/{first}/approve", json={"by": "Our CISO"}).json()
    rejected = operator(gate).post(f"/v1/approvals/{second}/reject", json={"by": "dana (token)"}).json()
    assert (approved["decided_by"], approved["actor"]) == ("dana", "dana (token)")
    assert (rejected["decided_by"], rejected["actor"]) == ("dana (token)", "dana (token) (typed)")
    assert events(gate, start, "approval_") == [
        ("approval_approved", "dana", "token"),
        ("approval_rejected", "dana (token)", "typed"),
    ]
    dana.sign_in(name="Our CISO")
    shown = [dana.get(path).text for path in ("/console/approvals", f"/console/approvals/{second}")]
    commands = (["approvals", "--all"], ["approvals", second], ["explain", rejected["decision"]], ["log"])
    for text in shown + [gate.cli(*words).stdout for words in commands]:
        assert "dana (token) (typed)" in text and "Our CISO" not in text
    story = dana.get(f"/v1/log/{rejected['decision']}").json()["approval"]
    assert (story["decided_by"], story["actor"]) == (rejected["decided_by"], rejected["actor"])


def test_a_grant_names_who_gave_it_and_who_took_it_back(gate):
    approval, start = grantable(gate, "one"), mark(gate)
    grant = holder(gate, "dana", "approver").post(f"/v1/approvals/{approval}/grant").json()
    assert grant in operator(gate).get("/v1/grants").json()
    assert holder(gate, "stranger", "host").get("/v1/grants").json() == []
    revoked = operator(gate).post(f"/v1/grants/{grant['id']}/revoke", json={"by": "Ann"}).json()
    assert (revoked["by"], revoked["revoked_by"]) == ("dana (token)", "Ann (typed)")
    assert events(gate, start, "grant_") == [("grant_given", "dana", "token"), ("grant_revoked", "Ann", "typed")]
