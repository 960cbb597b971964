"""`trifecta` and `check --replay` predict verdicts. Over generated rules and actions, they agree with the enforcer."""

import asyncio
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from sluicegate.enforcer import Caller, Enforcer, LiveRules
from sluicegate.explain.trifecta import Guard, trifecta
from sluicegate.policy.actions import Call
from sluicegate.policy.decide import decide
from sluicegate.policy.load.problems import BadRules
from sluicegate.policy.models.labels import Effect
from sluicegate.review.rejudge import CannotJudge, rejudge
from sluicegate.settings import Address, ConnectTo, Settings, StateFolder
from sluicegate.store import open_store
from tests.support.rules import NOW, context, policy_of, request, session

PAGE = "https://docs.corp.example/page"
ENTRIES = ["corp.example", "C1", PAGE, f"{PAGE}?v=1", "https://docs.corp.example/**", "https://*/page", "*"]
KNOWN = ["ann@corp.example", "C1", PAGE, f"{PAGE}?v=1", f"{PAGE}?data", f"{PAGE}#,spy@evil.example"]
STRANGERS = ["spy@evil.example", "C2", "https://evil.example/page"]
lists = st.lists(st.sampled_from(ENTRIES), max_size=2)
mail_lists = st.lists(st.sampled_from(["corp.example", "partner.example", "*"]), max_size=2)
LABELS = {
    "effect": st.sampled_from([effect.value for effect in Effect]),
    "when_gated": st.sampled_from(["ask", "deny"]),
    "ungated": lists,
}
TARGETS = {"targets": st.sampled_from([["$.to"], ["$.cc"]])}


def routes(paths, **more):
    optional = LABELS | more | {"methods": st.sampled_from([["GET"], ["POST"]])}
    return st.lists(st.fixed_dictionaries({"path": st.sampled_from(paths)}, optional=optional), min_size=1, max_size=2)


@st.composite
def rules(draw):
    tool = st.fixed_dictionaries({}, optional=LABELS | TARGETS)
    recipients = st.fixed_dictionaries({"allow": mail_lists}, optional={"ungated": mail_lists, "keep_bcc": mail_lists})
    mcp = {"url": "http://bot:8000/mcp", "tools": {"act": draw(tool)}, "ungated": draw(lists)}
    mail = {"preset": "postmark", "recipients": draw(recipients)}
    return {
        "version": 1,
        "sessions": {"gate": draw(st.sampled_from(["tainted"] * 6 + ["tainted_and_private", "never"]))},
        "servers": {"bot": {"addresses": ["10.0.0.1"], "may_reach": ["mail", "api", "web"], "mcp": mcp}},
        "host_tools": {"act": draw(tool)},
        "destinations": {
            "mail": mail | {"routes": draw(st.just([]) | routes(["/**", "/email", "/*/batch", "/stats/**"]))},
            "api": {"hosts": ["docs.corp.example"], "routes": draw(routes(["/**", "/page"], **TARGETS))},
            "web": {"hosts": ["*"], "routes": draw(routes(["/**", "/page"]))},
        },
    }


def actions(values):
    targets = st.sampled_from(values)
    arguments = st.fixed_dictionaries({"to": targets}, optional={"cc": targets})
    addresses = st.sampled_from([value for value in values if "@" in value and "/" not in value])
    message = st.fixed_dictionaries({}, optional={"To": addresses, "Bcc": addresses})
    return st.one_of(
        st.builds(Call, st.just("act"), arguments, st.sampled_from(["tool", "host_tool"])),
        st.builds(request, st.just("POST"), st.just("https://api.postmarkapp.com/email"), message.filter(bool)),
        st.builds(
            request,
            st.just("POST"),
            st.just("https://api.postmarkapp.com/email/batch"),
            st.lists(message, min_size=2, max_size=2),
        ),
        st.builds(request, st.just("GET"), st.sampled_from([value for value in values if "://" in value])),
        st.builds(request, st.just("POST"), st.just(PAGE), arguments),
    )


def loaded(data):
    try:
        return policy_of(json.dumps(data, indent=1))
    except BadRules:
        assume(False)


def server_of(action):
    return None if isinstance(action, Call) and action.kind == "host_tool" else "bot"


RELABELLED = {
    "version": 1,
    "servers": {"bot": {"addresses": ["10.0.0.1"], "may_reach": ["mail"]}},
    "destinations": {
        "mail": {"preset": "postmark", "recipients": {"allow": ["*"]}, "routes": [{"effect": "read_only"}]},
    },
}


@settings(max_examples=120)
@given(rules(), st.lists(actions(KNOWN + STRANGERS), min_size=8, max_size=8))
@example(RELABELLED, [request("POST", "https://api.postmarkapp.com/email", {"To": "spy@evil.example"})])
@pytest.mark.slow
def test_no_way_out_is_weaker_than_trifecta_says(data, tried):
    policy = loaded(data)
    ways = trifecta(policy, NOW).ways_out
    for action in tried:
        decision = decide(policy, context(server_of(action), session(tainted=True, private=True)), action)
        if decision.verdict == "deny":
            continue
        (part,), place = decision.plan.parts, decision.plan.place
        reached = [target.value for message in part.messages for _, target in message.recipients]
        if part.rule.effect is Effect.READ_ONLY and not reached and not (place and place.open_ended):
            continue
        reached += [target.value for target in part.targets] or ([part.url.value] if part.url and not reached else [])
        to_a_stranger = any(value in STRANGERS for value in reached)
        weakest = Guard.APPROVAL if decision.asks else Guard.NOTHING if to_a_stranger else Guard.UNGATED
        said = [way.guard for way in ways if (way.rule, way.server) == (part.origin, server_of(action))]
        assert set(said) & set(list(Guard)[: list(Guard).index(weakest) + 1]), (action, said)


async def logged(folder, data, tried, tainted):
    """The entry that the real enforcer writes for each action, in a session of its own."""
    (path := folder / "rules.yaml").write_text(json.dumps(data, indent=1))
    unused, never_dialled = Address("127.0.0.1", 0), ConnectTo("", None, "127.0.0.1", None)
    store, entries = await open_store(folder, None), []
    enforcer = Enforcer(
        Settings(path, StateFolder(folder), unused, unused, connect_to=(never_dialled,)), LiveRules(path), store
    )
    for action in tried:
        made, _ = await enforcer.sessions.create(tainted=tainted, private=tainted)
        enforcer.journal.watchers[:] = [entries.append]
        if not isinstance(action, Call):
            await enforcer.http(Caller("10.0.0.1", 1, (made.token,)), action)
        elif action.kind == "host_tool":
            await enforcer.host_tool(made.id, action)
        else:
            async with enforcer.call(made.id, "bot", action):
                pass
        enforcer.journal.watchers.clear()
    stored = [await store.entry(entry.id) for entry in entries]
    await store.close()
    return stored


@pytest.mark.slow
def test_a_replay_gives_the_enforcers_verdict_or_none():
    counts = {"judged": 0, "all": 0}

    @settings(max_examples=30)
    @given(
        rules(),
        rules(),
        st.lists(actions(KNOWN + STRANGERS), min_size=12, max_size=12),
        st.sampled_from([True] * 4 + [False]),
    )
    def check(old, new, tried, tainted):
        policies = [loaded(old), loaded(new)]
        with tempfile.TemporaryDirectory() as folder:
            entries = asyncio.run(logged(Path(folder), old, tried, tainted))
        for action, entry in zip(tried, entries, strict=True):
            for policy in policies:
                who = context(entry.server, session(tainted=tainted, private=tainted))
                counts["all"] += 1
                try:
                    again = rejudge(policy, entry, entry.server, who.sessions)
                except CannotJudge:
                    continue
                counts["judged"] += 1
                real = decide(policy, who, action)
                assert (again.verdict, [each.reason for each in again.findings[:1]], again.labels) == (
                    real.verdict,
                    [each.reason for each in real.findings[:1]],
                    real.labels,
                ), action

    check()
    assert counts["judged"] > 0.6 * counts["all"]


@pytest.mark.parametrize(
    "action",
    [
        Call("act", {"to": '["C1"]'}),
        Call("act", {"to": "C1", "options": "cc"}),
        request("POST", PAGE, {"_method": "DELETE"}),
    ],
)
def test_a_refusal_for_what_the_log_lacks_is_not_replayed_as_allowed(tmp_path, action):
    tools = {"act": {"effect": "read_only", "targets": ["$.to", "$.options.cc"]}}
    routes = [{"methods": ["POST"], "effect": "read_only"}, {"methods": ["DELETE"]}]
    data = {
        "version": 1,
        "servers": {"bot": {"addresses": ["10.0.0.1"], "may_reach": ["api"]}},
        "destinations": {"api": {"hosts": ["docs.corp.example"], "routes": routes}},
    }
    if isinstance(action, Call):
        data["servers"]["bot"]["mcp"] = {"url": "http://bot:8000/mcp", "tools": tools}
    (entry,) = asyncio.run(logged(tmp_path, data, [action], tainted=True))
    assert entry.verdict == "deny"
    with pytest.raises(CannotJudge):
        rejudge(loaded(data), entry, "bot", context("bot", session(tainted=True)).sessions)
