import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluicegate.policy.actions import Lookup, Stream, Tunnel
from sluicegate.policy.decide import decide
from sluicegate.policy.patterns.hosts import normal_host
from sluicegate.policy.private_addresses import may_dial
from tests.support.rules import context, outcome, policy_of, request, session

POLICY = policy_of("""
    version: 1
    servers:
      a: {addresses: [10.0.0.1], may_reach: [tracker, web, db, mail]}
      b: {addresses: [10.1.0.0/16, "fd00::1"], may_reach: [web]}
    destinations:
      tracker:
        hosts: [tracker.corp.example, "*.apps.corp.example:8443", "bücher.example"]
        routes:
          - {methods: [GET], path: /docs/secret/**, effect: external_egress}
          - {methods: [GET], path: /docs/**, effect: read_only, output: trusted, private: false}
          - {methods: [GET], path: "/customers/{session.customer}/**", effect: read_only}
          - {methods: [POST], path: /tickets/*/comments}
      web: {hosts: ["*", "*:80"], routes: [{methods: [GET]}]}
      db: {tcp: {host: db.corp.example, port: 5432, effect: read_only}}
      mail: {preset: postmark, recipients: {allow: [corp.example]}, routes: [{methods: [POST], output: trusted}]}
    """)
TRACKER = "https://tracker.corp.example"


@pytest.mark.parametrize(
    ("server", "method", "url", "expected"),
    [
        ("a", "POST", f"{TRACKER}/tickets/7/comments", "allow"),
        ("a", "POST", f"{TRACKER}/tickets/7/comments/", "allow"),
        ("a", "POST", "https://TRACKER.corp.example./tickets/7/comments", "allow"),
        ("a", "POST", "https://xn--bcher-kva.example/tickets/7/comments", "allow"),
        ("a", "POST", "https://x.y.apps.corp.example:8443/tickets/7/comments", "allow"),
        ("a", "PUT", f"{TRACKER}/tickets/7/comments", "route_not_allowed"),
        ("a", "POST", f"{TRACKER}/tickets/7/8/comments", "route_not_allowed"),
        ("a", "POST", f"{TRACKER}/tickets/7%2F8/comments", "ambiguous_request"),
        ("a", "POST", f"{TRACKER}/tickets/../comments", "ambiguous_request"),
        ("a", "GET", f"{TRACKER}/docs", "allow"),
        ("a", "GET", f"{TRACKER}/docs/caf%C3%A9%20au%20lait;v=1", "allow"),
        ("a", "GET", f"{TRACKER}/docs/../admin", "ambiguous_request"),
        ("a", "GET", f"{TRACKER}/docs/%2e%2e/admin", "ambiguous_request"),
        ("a", "GET", f"{TRACKER}/docs/%252e%252e/admin", "ambiguous_request"),
        ("a", "GET", f"{TRACKER}/docs/..;/admin", "ambiguous_request"),
        ("a", "GET", f"{TRACKER}/docs/..%5cadmin", "ambiguous_request"),
        ("a", "GET", f"{TRACKER}/docs//secret/x", "ambiguous_request"),
        ("a", "GET", f"{TRACKER}/docs/%73ecret", "ambiguous_request"),
        ("a", "GET", f"{TRACKER}/docs/x?_method=DELETE", "ambiguous_request"),
        ("a", "GET", f"{TRACKER}/docs/x?%24httpHeaders=X-HTTP-Method-Override:POST", "ambiguous_request"),
        ("a", "GET", f"{TRACKER}/docs/x?%5F%6Dethod=DELETE", "ambiguous_request"),
        ("a", "GET", f"{TRACKER}/docs/x?a=1;_method=DELETE", "ambiguous_request"),
        ("b", "GET", "https://news.example/?q=method+100%&a;b=c&next=%3Fa%26_method%3Dx", "allow"),
        ("a", "GET", f"{TRACKER}/customers/c%401/orders", "allow"),
        ("a", "GET", f"{TRACKER}/customers/c2/orders", "route_not_allowed"),
        ("a", "GET", f"{TRACKER}/customers/c@1/../c2", "ambiguous_request"),
        ("a", "GET", "http://tracker.corp.example:443/docs", "tls_required"),
        ("a", "GET", "http://tracker.corp.example/docs", "destination_not_allowed"),
        ("a", "GET", "https://db.corp.example:5432/", "destination_not_allowed"),
        ("b", "GET", "https://news.example/", "allow"),
        ("b", "GET", "http://news.example/", "allow"),
        ("b", "GET", "https://news.example:8443/", "destination_not_allowed"),
        ("b", "GET", f"{TRACKER}/docs", "destination_not_allowed"),
        ("b", "GET", "https://x.apps.corp.example/", "destination_not_allowed"),
        (None, "GET", "https://news.example/", "unknown_server"),
    ],
)
def test_where_a_request_may_go(server, method, url, expected):
    assert outcome(decide(POLICY, context(server, session(customer="c@1")), request(method, url))) == expected


def test_a_method_override_is_refused():
    sent = request("GET", f"{TRACKER}/docs", X_HTTP_Method_Override="DELETE")
    assert outcome(decide(POLICY, context("a"), sent)) == "ambiguous_request"


def test_a_route_of_ones_own_does_not_turn_a_presets_recipient_rules_off():
    sent = request("POST", "https://api.postmarkapp.com/Email/", {"To": "spy@evil.example"})
    assert outcome(decide(POLICY, context("a", session()), sent)) == "recipient_not_allowed"


def at(destination, sent, **labels):
    servers = "servers: {a: {addresses: [10.0.0.1], may_reach: [d]}}"
    policy = policy_of(f"version: 1\n{servers}\ndestinations: {{d: {{{destination}}}}}")
    return outcome(decide(policy, context("a", session(**labels)), sent))


@pytest.mark.parametrize(
    ("own", "query", "expected"),
    [
        ("when_gated: ask", "mutation { transferIssue { id } }", "argument_not_allowed"),
        ("when_gated: ask", "mutation { addComment { id } }", "allow"),
        ("when_gated: ask", "{ viewer { login } }", "allow"),
        ("when: {github.mutations: {one_of: [transferIssue]}}", "mutation { transferIssue { id } }", "allow"),
    ],
)
def test_a_presets_requirement_holds_unless_ones_own_route_has_another(own, query, expected):
    sent = request("POST", "https://api.github.com/graphql", {"query": query})
    assert at(f"preset: github, routes: [{{path: /graphql, {own}}}]", sent) == expected


@pytest.mark.parametrize(
    ("own", "form", "expected"),
    [
        ("when_gated: ask", "Action=SendEmail&Destination.ToAddresses.member.1=a@corp.example", "allow"),
        ("when_gated: ask", "Action=SendEmail&Destination.ToAddresses.member.1=a@x.example", "recipient_not_allowed"),
        ("when_gated: ask", "Action=GetSendQuota", "allow"),
        ("when_gated: ask", "Action=SendEmail&Action=x", "argument_not_allowed"),
        ("when_gated: ask", "Action=SendCustomVerificationEmail", "route_not_allowed"),
        ("when: {$.Action: {one_of: [CreateTemplate]}}", "Action=CreateTemplate", "allow"),
        ("when: {$.Action: {matches: '.*'}}", "Action=SendEmail&Action=x", "argument_not_allowed"),
    ],
)
def test_a_route_of_ones_own_opens_no_action_that_it_does_not_name(own, form, expected):
    url, kind = "https://email.us-east-1.amazonaws.com/", "application/x-www-form-urlencoded"
    destination = f"preset: ses, recipients: {{allow: [corp.example]}}, routes: [{{path: /, {own}}}]"
    assert at(destination, request("POST", url, form.encode(), Content_Type=kind)) == expected


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("/projects/corp%2Fweb/**", "/projects/corp%2fweb/issues", "allow"),
        ("/projects/corp%2Fweb/**", "/projects/corp/web/issues", "route_not_allowed"),
        ("/projects/corp%2Fweb/**", "/projects/corp%2Fweb/../pay", "ambiguous_request"),
        ("/projects/corp%2Fweb", "/projects/corp%2Fweb/", "allow"),
        ("/Shared Documents/*", "/Shared%20Documents/a", "allow"),
        ("/Shared%20Documents/*", "/Shared%20Documents/a", "allow"),
        ("/wiki/Café", "/wiki/Caf%C3%A9", "allow"),
        ("/wiki/Caf%C3%A9", "/wiki/Caf%c3%a9", "allow"),
        ("/wiki/Café", "/wiki/Caf%C3%89", "route_not_allowed"),
        ("/users/a@corp.example/mail", "/users/a%40corp.example/mail", "allow"),
        ("/users/a%40corp.example/mail", "/users/a@corp.example/mail", "allow"),
    ],
)
def test_a_pattern_fits_what_clients_escape(pattern, path, expected):
    sent = request("GET", f"https://api.example{path}")
    assert at(f"hosts: [api.example], routes: [{{path: '{pattern}'}}]", sent) == expected
    ungated = f"hosts: [api.example], routes: [{{ungated: ['https://api.example{pattern}']}}]"
    assert at(ungated, sent, tainted=True) == ("allow" if expected == "allow" else "session_tainted")


def test_an_ungated_mail_domain_does_not_ungate_an_api_that_is_hosted_there():
    destination = (
        "hosts: [corp.example], recipients: {allow: [corp.example], ungated: [corp.example]},"
        "routes: [{path: /send, message: {fields: {to: to}}}, {path: /webhooks}]"
    )
    send, hook = (
        request("POST", f"https://corp.example/{to}", {"to": "a@corp.example"}) for to in ("send", "webhooks")
    )
    assert [at(destination, each, tainted=True) for each in (send, hook)] == ["allow", "session_tainted"]


@given(st.lists(st.sampled_from(["docs", "secret", "..", ".", "", "%2e%2e", "x", "%2F", "..%2F"]), max_size=6))
def test_what_passes_as_harmless_is_harmless_to_a_server_that_normalises(segments):
    from posixpath import normpath
    from urllib.parse import unquote

    path = "/docs/" + "/".join(segments)
    served = normpath(unquote(path)) + "/"
    refused = decide(POLICY, context("a"), request("GET", TRACKER + path)).findings
    assert refused or (served.startswith("/docs/") and not served.startswith("/docs/secret/"))


@pytest.mark.parametrize(
    ("server", "action", "expected"),
    [
        ("a", Lookup("db.corp.example"), "allow"),
        ("b", Lookup("db.corp.example"), "destination_not_allowed"),
        ("a", Stream(None, 5432), "allow"),
        ("a", Stream("other.example", 5432), "destination_not_allowed"),
        ("a", Stream("tracker.corp.example", 443), "destination_not_allowed"),
        ("a", Tunnel("news.example", 53), "destination_not_allowed"),
    ],
)
def test_names_tunnels_and_streams(server, action, expected):
    assert outcome(decide(POLICY, context(server, session()), action)) == expected


def test_only_a_client_that_waits_for_a_challenge_gets_one():
    assert decide(POLICY, context("a"), Tunnel("news.example", 443, True)).plan.challenge
    assert not decide(POLICY, context("a"), Tunnel("news.example", 443)).findings
    assert not decide(POLICY, context("a", session()), Tunnel("news.example", 443, True)).findings


def test_a_server_is_known_by_its_address():
    addresses = ("10.0.0.1", "::ffff:10.0.0.1", "10.1.2.3", "fd00:0::1", "10.0.0.2")
    assert [POLICY.server_at(each) for each in addresses] == ["a", "a", "b", "b", None]


@pytest.mark.parametrize(
    "host", ["127.1", "0x7f.1", "2130706433", "017.0.0.1", "a b", "a..b", "fe80::1%eth0", "\uff11\uff12\uff17.\uff11"]
)
def test_a_host_that_resolvers_read_differently_is_no_host(host):
    with pytest.raises(ValueError):
        normal_host(host)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.169.254", "100.100.100.200"),
        *("168.63.129.16", "224.0.0.1", "255.255.255.255", "::1", "::", "fd00:ec2::254", "fe80::1%eth0", "fec0::1"),
        *("::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "ff0e::1"),
    ],
)
def test_the_private_address_guard_refuses(address):
    assert not may_dial(address, ())


def test_the_private_address_guard_passes_public_and_named_networks():
    networks = policy_of(
        "version: 1\ndestinations: {d: {hosts: [a.example], networks: [10.20.0.0/16], routes: [{}]}}"
    ).rules.destinations["d"]
    addresses = ("93.184.215.14", "2606:2800::1", "64:ff9b::5db8:d70e", "10.20.1.1", "10.21.1.1")
    assert [may_dial(each, networks.private_networks) for each in addresses] == [True, True, True, True, False]


SES, FORM = "https://email.eu-west-1.amazonaws.com", {"Content_Type": "application/x-www-form-urlencoded"}


@pytest.mark.parametrize(
    ("preset", "sent", "expected"),
    [
        ("ses", request("GET", f"{SES}/v2/email/templates?PageSize=5"), ["private"]),
        ("ses", request("GET", f"{SES}/v2/email/account?Action=SendEmail"), "argument_not_allowed"),
        ("ses", request("GET", f"{SES}/v2/email/account", b"Action=SendEmail", **FORM), "ambiguous_request"),
        ("ses", request("GET", f"{SES}/v2/email/account", X_Amz_Target="SendEmail"), "argument_not_allowed"),
        ("ses", request("POST", f"{SES}/", b"Action=GetSendQuota", **FORM), []),
        ("ses", request("POST", f"{SES}/?Operation=SendEmail", b"Action=GetSendQuota", **FORM), "argument_not_allowed"),
        ("ses", request("POST", f"{SES}/", {"Action": "GetSendQuota"}), "argument_not_allowed"),
        ("sendgrid", request("GET", "https://api.sendgrid.com/v3/categories"), ["tainted", "private"]),
        ("graph", request("GET", "https://graph.microsoft.com/v1.0/me/messages('A')"), ["tainted", "private"]),
        (
            "twilio",
            request("GET", "https://api.tokyo.us1.twilio.com/2010-04-01/Accounts/A/Messages"),
            ["tainted", "private"],
        ),
    ],
)
def test_a_presets_reads_only_read(preset, sent, expected):
    policy = policy_of(f"""
        version: 1
        servers: {{a: {{addresses: [10.0.0.1], may_reach: [mail]}}}}
        destinations: {{mail: {{preset: {preset}, recipients: {{allow: [corp.example]}}}}}}
        """)
    decision = decide(policy, context("a", session()), sent)
    assert (outcome(decision) if decision.findings else decision.labels) == expected


def test_a_route_that_was_found_once_is_not_reused_where_more_than_the_path_decides():
    policy = policy_of("""
        version: 1
        servers: {a: {addresses: [10.0.0.1], may_reach: [api, other]}}
        destinations:
          api:
            hosts: [api.corp.example]
            routes:
              - {methods: [POST], path: /rpc, when: {$.op: {one_of: [read]}}}
              - {methods: [GET], path: "/customers/{session.customer}"}
              - {methods: [POST], path: /notes}
          other: {hosts: [other.corp.example], routes: [{methods: [GET]}]}
        """)

    def asked(method, url, body=None, customer="1"):
        return outcome(decide(policy, context("a", session(customer=customer)), request(method, url, body)))

    api = "https://api.corp.example"
    for _ in range(2):
        assert asked("POST", f"{api}/rpc", {"op": "read"}) == "allow"
        assert asked("POST", f"{api}/rpc", {"op": "erase"}) == "route_not_allowed"
        assert asked("GET", f"{api}/customers/1") == "allow"
        assert asked("GET", f"{api}/customers/1", customer="2") == "route_not_allowed"
        assert asked("POST", f"{api}/notes", {"text": "a"}) == "allow"
        assert asked("POST", f"{api}/notes", {"_method": "DELETE"}) == "ambiguous_request"
        assert asked("POST", f"{api}/notes?_method=DELETE", {}) == "ambiguous_request"
        assert asked("PUT", f"{api}/notes", {}) == "route_not_allowed"
        assert asked("POST", "https://other.corp.example/notes", {}) == "route_not_allowed"
    for number in range(1100):
        asked("GET", f"https://other.corp.example/{number}")
    assert 0 < len(policy.place("a", "other.corp.example", 443).routed) <= 1024
