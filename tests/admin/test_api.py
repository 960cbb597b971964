"""The admin API, its guards, and the console's login, over HTTP."""

import re
from pathlib import Path

import pytest

from sluicegate.admin.request_checks import MAX_BODY
from tests.admin.site import RULES, TICKET, Site
from tests.support.instance import Instance, wait_for
from tests.support.postgres import PostgresServer


@pytest.fixture
def approval(gate):
    with gate.client(gate.session(tainted=True)) as client:
        return client.post(TICKET, json={}).headers["X-Sluicegate-Approval"]


def sign_in(site, **form):
    response = site.post("/console/login", data={"name": "Ann", "token": site.token} | form)
    return response, re.search(r'name="csrf" value="(\w+)"', site.get("/console").text)


def test_every_route_under_v1_wants_the_admin_token(gate, site):
    session = gate.session()
    paths = site.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if path.startswith("/v1/") for method in paths[path]]
    assert ("post", "/v1/approvals/{id}/approve") in routes
    sign_in(site)
    for method, path in routes:
        for token in (None, "", "wr\xf6ng", site.token[:-1], session["token"], session["agent_token"]):
            headers = {} if token is None else {"Authorization": f"Bearer {token}"}
            assert site.request(method, re.sub("{.*?}", "x", path), headers=headers, json={}).status_code == 401, path
    assert {path for path in paths if not path.startswith("/v1/")} == {"/healthz", "/readyz", "/metrics"}


def test_a_server_cannot_reach_the_admin_port_through_the_proxy(gate, site):
    with gate.client(gate.session()) as client:
        assert client.get(f"{site.base}/healthz").headers["X-Sluicegate-Reason"] == "destination_not_allowed"


def test_tokens_are_given_only_when_a_session_is_made(gate, site):
    session = gate.session(values={"customer": " ann@client.example "}, private=True)
    assert (session["values"], session["private"]) == ({"customer": ["ann@client.example"]}, True)
    sign_in(site)
    for path in ("/v1/sessions", f"/v1/sessions/{session['id']}", f"/console/sessions/{session['id']}"):
        text = site.get(path, headers=site.admin).text
        assert session["id"] in text and session["token"] not in text and session["agent_token"] not in text


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"taint": true}', 422, "taint: Extra inputs"),
        ('{"tainted": "maybe"}', 422, "tainted: "),
        ('{"values": {"customer": ""}}', 422, "values.customer"),
        ('{"values": {"customer": "\\ud800"}}', 422, "values.customer"),
        ('{"values": {"the customer": "ann"}}', 422, "values.the customer: write a name"),
        ('{"bind": ["raeder"]}', 400, "did you mean reader"),
        ('{"profile": "other"}', 400, "no profile 'other'"),
        ("{", 422, "the body: JSON"),
        pytest.param("[" * 100_000, 400, "parsing the body", id="deep"),
    ],
)
def test_a_bad_session_is_refused_with_its_cause(gate, site, body, status, cause):
    before = gate.admin("GET", "/v1/sessions")
    response = site.post("/v1/sessions", data=body, headers=site.admin | {"Content-Type": "application/json"})
    assert (response.status_code, cause in response.json()["detail"]) == (status, True), response.text
    assert gate.admin("GET", "/v1/sessions") == before


def test_a_body_that_is_not_marked_as_json_never_gives_a_clean_session(site):
    for kind in ({}, {"Content-Type": "application/x-www-form-urlencoded"}):
        response = site.post("/v1/sessions", data='{"tainted": true}', headers=site.admin | kind)
        assert response.status_code == 422 and "Content-Type: application/json" in response.json()["detail"]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_past_the_limit_is_refused(site, chunked):
    body = b" " * (MAX_BODY + 1)
    response = site.post("/v1/sessions", data=iter([body]) if chunked else body, headers=site.admin)
    assert (response.status_code, response.json()["detail"]) == (413, "The request is larger than 8 MB; send less")


def test_a_decision_needs_a_name_and_is_taken_once(site, approval):
    def post(verb, **body):
        return site.post(f"/v1/approvals/{approval}/{verb}", json=body, headers=site.admin).status_code

    assert [post("approve"), post("approve", by=" "), post("approve", by="Ann\u202e")] == [422] * 3
    assert [post("reject", by="Ann"), post("approve", by="Bob")] == [200, 409]
    for path in ("/v1/approvals/a_0", "/v1/sessions/%00"):
        assert site.get(path, headers=site.admin).status_code == 404


def test_console_pages_want_a_login(site, approval):
    for path in ("", "/approvals", f"/approvals/{approval}", "/sessions", "/sessions/s_0", "/trifecta"):
        response = site.get(f"/console{path}")
        assert (response.status_code, response.headers["Location"].partition("?")[0]) == (303, "/console/login")
    assert sign_in(site, token="")[0].status_code == 401
    assert sign_in(site, name=" ")[0].status_code == 422
    assert not site.cookies


def test_a_login_is_guarded_as_a_browser_needs(site):
    response, _ = sign_in(site, next="//elsewhere.example/console")
    assert response.headers["Location"] == "/console"
    assert {"HttpOnly", "SameSite=lax", "Path=/console"} <= set(response.headers["Set-Cookie"].split("; "))
    assert site.token not in response.headers["Set-Cookie"]
    policy = site.get("/console").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_a_decision_in_the_console_needs_the_logins_own_form(gate, site, approval):
    path = f"/console/approvals/{approval}/approve"
    assert site.post(path).headers["Location"] == "/console/login"
    other, own = (sign_in(site, name=name)[1][1] for name in ("Bob", "Ann"))
    assert site.post(path).status_code == 403
    assert site.post(path, data={"csrf": other}).status_code == 403
    assert site.post(path, data={"csrf": own}, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    assert site.get(path).status_code == 405
    assert gate.admin("GET", f"/v1/approvals/{approval}")["state"] == "pending"
    assert site.post(path, data={"csrf": own}).status_code == 303
    assert gate.admin("GET", f"/v1/approvals/{approval}")["decided_by"] == "Ann"

    cookies = site.cookies.get_dict()
    site.post("/console/logout", data={"csrf": own})
    assert site.get("/console", cookies=cookies).status_code == 303


def test_a_link_signs_in_once(gate, site):
    link = gate.cli("console", "--by", "Ann").stdout.strip().removeprefix(site.base)
    assert [site.get(link).status_code, site.get(link).status_code] == [303, 401]
    assert '"Ann (typed)">Ann</span>' in site.get("/console").text


def test_traffic_cannot_add_series_to_the_metrics(gate, site):
    with gate.client(gate.session()) as client:
        for number in range(10):
            client.get(f"{TICKET}{number}")
            client.get(f"http://host{number}.example/")
    samples = site.metric("decisions_total")
    counted = {(each.labels["verdict"], each.labels["reason"], each.labels["destination"]): each for each in samples}
    assert counted["allow", "", "tracker"].value == 10
    assert counted["deny", "destination_not_allowed", ""].value >= 10
    assert "example" not in str(samples) and len(samples) <= 3
    assert site.metric("approvals_pending")[0].value == len(gate.admin("GET", "/v1/approvals"))


def test_refused_rules_show_in_the_metrics_and_leave_it_ready(gate, site):
    gate.write_rules("version: 2")
    assert (site.metric("rules_refused")[0].value, site.get("/readyz").status_code) == (1, 200)
    gate.write_rules(RULES)
    assert site.metric("rules_refused")[0].value == 0


@pytest.mark.postgres
def test_a_store_that_is_down_gives_503_until_it_is_back(tmp_path):
    with (
        PostgresServer() as postgres,
        Instance(tmp_path, RULES, flags=["--store", postgres.new_database()]) as gate,
        Site(gate) as site,
    ):
        sign_in(site)
        postgres.stop()
        assert site.post("/v1/sessions", headers=site.admin).status_code == 503
        assert [site.get(path).status_code for path in ("/healthz", "/readyz", "/console")] == [200, 503, 503]
        assert site.metric("store_up")[0].value == 0
        status = gate.cli("status")
        assert status.returncode == 1 and "down, so everything is refused" in status.stdout
        postgres.start()
        wait_for(lambda: site.get("/readyz").ok)
        assert gate.session()["state"] == "live"


def test_the_docs_list_every_route_and_metric(site):
    page = (Path(__file__).parents[2] / "docs/reference/admin-api.md").read_text()
    paths = site.get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert set(re.findall(r"`((?:GET|POST|PUT|DELETE) /\S+)`", page)) == routes
    served = set(re.findall(r"^# TYPE (sluicegate_\w+)", site.get("/metrics").text, re.M))
    assert set(re.findall(r"^\| `(sluicegate_\w+)`", page, re.M)) == {n for n in served if not n.endswith("_created")}
