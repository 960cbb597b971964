import pytest

from sluicegate.policy.actions import Call, CallBounds
from sluicegate.policy.decide import decide
from sluicegate.policy.models.labels import Effect
from tests.support.rules import NOW, context, outcome, policy_of, request, session

RULES = """
    version: 1
    sessions: {gate: tainted}
    servers:
      a:
        addresses: [10.0.0.1]
        may_reach: [mail, api, web]
        mcp:
          url: http://a:8000/mcp
          tools:
            send: {targets: [$.to, $.cc]}
            fetch: {targets: [{path: $.url, kind: url}], ungated: ["https://docs.example/**"]}
    destinations:
      mail:
        preset: postmark
        recipients:
          allow: [corp.example, "*.corp.example", Bücher.example, CFO@partner.example, {session: customer},
                  {value: temp.example, until: 2027-01-15}]
          ungated: [corp.example, {session: customer}]
          keep_bcc: [archive@vault.example]
      api:
        hosts: [api.example]
        routes:
          - {path: /status, effect: read_only, output: trusted, private: false}
          - {path: /read, effect: read_only}
          - {path: /ask, when_gated: ask, require: {$.n: {max: 1}}}
          - {path: "/accounts/{id}", effect: internal_write, targets: [path.id], ungated: [{session: account}]}
      web: {hosts: ["*"], routes: [{methods: [GET], ungated: ["https://docs.example/**"]}]}
    profiles:
      parser: {destinations: [api], writes: false, private_reads: false}
    """
POLICY = policy_of(RULES)
TAINTED = session("t", tainted=True, customer="Cy@Client.example", account="7")


def mail(to="cfo@partner.example", **more):
    return request("POST", "https://api.postmarkapp.com/email", {"To": to, **more})


def api(path, body=None):
    return request("POST", f"https://api.example{path}", body)


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (mail('"Doe, Ann" <ANN@Corp.Example>, bo@eu.corp.example'), "allow"),
        (mail("a@xn--bcher-kva.example"), "allow"),
        (mail("ceo@partner.example"), "recipient_not_allowed"),
        (mail("a@notcorp.example"), "recipient_not_allowed"),
        (mail("a@corp.example.evil.example"), "recipient_not_allowed"),
        (mail(Cc="spy@evil.example"), "recipient_not_allowed"),
        (mail(ReplyTo="spy@evil.example"), "recipient_not_allowed"),
        (mail("cy@client.example"), "recipient_not_allowed"),
        (mail(Bcc="spy@evil.example"), "strip"),
        (mail(Bcc="ann@corp.example"), "strip"),
        (mail(Bcc="archive@vault.example"), "allow"),
        (mail("archive@vault.example"), "recipient_not_allowed"),
        (mail("", Bcc="ann@corp.example"), "no_visible_recipient"),
        (mail("", Bcc="archive@vault.example"), "no_visible_recipient"),
    ],
)
def test_recipients(sent, expected):
    assert outcome(decide(POLICY, context("a", session()), sent)) == expected


def test_bcc_deny_refuses_in_place_of_stripping():
    policy = policy_of(RULES.replace("keep_bcc:", "bcc: deny\n          keep_bcc:"))
    sent = [mail(Bcc="ann@corp.example"), mail(Bcc="archive@vault.example")]
    assert [outcome(decide(policy, context("a", session()), each)) for each in sent] == ["bcc_not_allowed", "allow"]


def test_an_entry_holds_through_its_last_day():
    midnight = 1_800_057_600  # 2027-01-16 00:00 UTC
    outcomes = [
        outcome(decide(POLICY, context("a", session(), now=now), mail("a@temp.example")))
        for now in (midnight - 1, midnight)
    ]
    assert outcomes == ["allow", "recipient_not_allowed"]


@pytest.mark.parametrize(
    ("gate", "expected"),
    [
        ("tainted", ["no_session", "allow", "allow", "session_tainted", "session_tainted"]),
        ("tainted_and_private", ["no_session", "allow", "allow", "allow", "session_tainted"]),
        ("never", ["allow"] * 5),
    ],
)
def test_the_three_gate_modes(gate, expected):
    policy = policy_of(RULES.replace("gate: tainted", f"gate: {gate}"))
    each = [(), (session(),), (session(private=True),), (TAINTED,), (session(tainted=True, private=True),)]
    assert [outcome(decide(policy, context("a", *sessions), mail())) for sessions in each] == expected


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        (api("/read"), "allow"),
        (mail("ann@corp.example", Bcc="archive@vault.example"), "allow"),
        (mail("cy@client.example"), "allow"),
        (mail("ann@corp.example", Cc="cfo@partner.example"), "session_tainted"),
        (mail("ann@corp.example", ReplyTo="cfo@partner.example"), "session_tainted"),
        (api("/accounts/7"), "allow"),
        (api("/accounts/8"), "session_tainted"),
        (request("GET", "https://docs.example/a?b"), "allow"),
        (request("GET", "https://evil.example/"), "session_tainted"),
        (Call("send", {"to": ["Ann <ann@corp.example>"], "cc": None}), "allow"),
        (Call("send", {"to": "ann@corp.example", "cc": "cfo@partner.example"}), "session_tainted"),
        (Call("send", {"to": "ann@corp.example", "cc": [{"email": "x"}]}), "session_tainted"),
        (Call("send", {}), "session_tainted"),
        (Call("fetch", {"url": "https://docs.example/a"}), "allow"),
        (Call("fetch", {"url": "evil.example/?a@corp.example"}), "argument_not_allowed"),
        (api("/ask", {"n": 1}), "approval_required"),
    ],
)
def test_what_passes_a_closed_gate(action, expected):
    assert outcome(decide(POLICY, context("a", TAINTED), action)) == expected


def test_a_session_value_is_one_target_and_never_a_pattern():
    for value in ("*", "client.example"):
        decision = decide(POLICY, context("a", session(customer=value)), mail("cy@client.example"))
        assert outcome(decision) == "recipient_not_allowed"


def test_an_approval_lifts_the_gate_and_nothing_else():
    approved = context("a", TAINTED, approved=True)
    assert decide(POLICY, approved, api("/ask", {"n": 1})).gate == "approved"
    assert outcome(decide(POLICY, approved, api("/ask", {"n": 2}))) == "argument_not_allowed"
    assert outcome(decide(POLICY, approved, mail())) == "session_tainted"
    assert not decide(POLICY, context("a", TAINTED), api("/ask", {"n": 2})).asks


def test_promise_3_the_worst_candidate_decides():
    assert outcome(decide(POLICY, context("a", session(), TAINTED), mail())) == "session_tainted"
    assert (
        outcome(decide(POLICY, context("a", session(), TAINTED), mail("cy@client.example"))) == "recipient_not_allowed"
    )
    lapsed = session("old", tainted=True, expires=NOW)
    assert outcome(decide(POLICY, context("a", session(), lapsed), mail())) == "session_tainted"
    assert outcome(decide(POLICY, context("a", lapsed), api("/read"))) == "no_session"
    assert outcome(decide(POLICY, context("a"), api("/status"))) == "allow"
    assert outcome(decide(POLICY, context("a", bad_token=True), api("/status"))) == "bad_token"


def test_a_profile_limits_its_session():
    parser = context("a", session(profile="parser"))
    actions = [api("/status"), api("/read"), api("/accounts/7"), mail(), Call("fetch", {})]
    assert [outcome(decide(POLICY, parser, each)) for each in actions] == ["allow", *["outside_profile"] * 4]
    assert outcome(decide(POLICY, context("a", session(profile="gone")), api("/status"))) == "outside_profile"


def bounds(*targets, name="c", effect=Effect.EXTERNAL_EGRESS, origins=(), cleared=None, left=1):
    named = dict.fromkeys([*targets, *(f"{each}/page" for each in origins)], left) or None
    return CallBounds(name, effect, cleared, named, frozenset(origins))


CFO = "cfo@partner.example"


@pytest.mark.parametrize(
    ("who", "calls", "action", "expected"),
    [
        (session(), (), mail(), "no_open_call"),
        (session(), (), api("/status"), "allow"),
        (session(), (bounds(effect=Effect.READ_ONLY),), mail(), "effect_exceeds_call"),
        (session(), (bounds(CFO),), mail(Bcc="archive@vault.example"), "allow"),
        (session(), (bounds(CFO),), mail(Cc="ann@corp.example"), "target_not_in_call"),
        (session(), (bounds(CFO, left=0),), mail(), "duplicate_send"),
        (session(), (bounds(CFO),), request("GET", "https://evil.example/"), "target_not_in_call"),
        (session(), (bounds(origins=["https://a.example"]),), request("GET", "https://a.example/robots.txt"), "allow"),
        (session(), (bounds(origins=["https://a.example"]),), api("/read"), "target_not_in_call"),
        (session(tainted=True, call="c"), (bounds(),), mail(), "allow"),
        (session(tainted=True, call="other"), (bounds(),), mail(), "session_tainted"),
        (session(tainted=True, call="c"), (bounds(), bounds(name="d")), mail(), "session_tainted"),
        (TAINTED, (bounds(CFO, cleared="approved"),), mail(), "allow"),
        (TAINTED, (bounds(CFO, cleared="approved"),), api("/accounts/8"), "target_not_in_call"),
        (TAINTED, (bounds(CFO, cleared="approved"), bounds(name="d")), mail(), "session_tainted"),
        (TAINTED, (bounds(CFO, cleared="ungated"),), mail(ReplyTo="bo@eu.corp.example"), "session_tainted"),
    ],
)
def test_traffic_is_bound_to_the_open_call(who, calls, action, expected):
    assert outcome(decide(POLICY, context("a", who, calls=calls), action)) == expected


@pytest.mark.parametrize(
    ("tool", "value", "expected"),
    [
        ("send", "Ann <ann@corp.example>", "allow"),
        ("send", "https://corp.example/a?b=1,2", "allow"),
        ("send", "https://corp.example/,eve@evil.example", "session_tainted"),
        ("send", "https://corp.example/# <eve@evil.example>", "session_tainted"),
        ("send", "https://corp.example/,https://evil.example/", "session_tainted"),
        ("send", "evil.example/?data@corp.example", "session_tainted"),
        ("fetch", "https://docs.example/@ann", "allow"),
    ],
)
def test_a_target_of_a_guessed_kind_is_not_ungated_if_it_reads_two_ways(tool, value, expected):
    call = Call(tool, {"to" if tool == "send" else "url": value})
    assert outcome(decide(POLICY, context("a", TAINTED), call)) == expected
    assert outcome(decide(POLICY, context("a", session()), call)) == "allow"
