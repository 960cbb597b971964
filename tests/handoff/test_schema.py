"""What `check` takes as a closed schema, and what plain code takes as an intent."""

import json
from pathlib import Path

import jsonschema
import pytest

from sluicegate.policy.intents import authorize, intent_schema
from sluicegate.policy.load.identifiers import check_identifier_pattern
from sluicegate.policy.load.loading import build_policy
from sluicegate.policy.load.problems import BadRules
from sluicegate.reasons import Reason, Refused

PARSER = {"tainted": True, "writes": False, "private_reads": False}
ORDER = {"type": "identifier", "pattern": "ORD-[0-9]{4}"}
FIELDS = {
    "order": ORDER,
    "others": ORDER | {"max_items": 2, "optional": True},
    "amount": {"type": "number", "min": 0, "max": 100},
    "count": {"type": "integer", "min": 0, "max": 5, "optional": True},
    "reason": {"type": "enum", "one_of": ["late", "damaged"]},
    "urgent": {"type": "boolean", "optional": True},
}
SCOPE = {
    "action": ["refund"],
    "order": ["ORD-1001", "ORD-1001\n", "ORD-\u0661\u0660\u0660\u0661"],
    "others": ["ORD-1002"],
}
GOOD = {"action": "refund", "order": "ORD-1001", "amount": 9.5, "reason": "late"}


def load(fields=FIELDS, parser=PARSER, **more):
    actions = {"refund": {"profile": "desk", "fields": fields}, "close": {"profile": "desk"}}
    rules = {
        "version": 1,
        "profiles": {"reader": parser, "desk": {}},
        "handoffs": {"support": {"parser": "reader", "actions": actions} | more},
    }
    return build_policy({"rules.yaml": json.dumps(rules, indent=1).encode()}, Path()).rules.handoffs["support"]


@pytest.mark.parametrize(
    "pattern", [r"ORD-\d{4,8}", "^[A-Z]{2,5}-[0-9]{1,6}$", "[0-9a-f]{8}-[0-9a-f]{32}", r"#?v[\d.]{1,9}"]
)
def test_narrow_patterns_are_taken(pattern):
    assert check_identifier_pattern(pattern) == pattern


@pytest.mark.parametrize(
    "pattern",
    [
        *(".*", ".{1,8}", r"\w{1,8}", r"\S{8}", "[^ ]{8}", "[a-z]+", "[0-9]{4,}", "[0-9]{65}", "[a-z ]{1,10}"),
        *("[A-Za-z_]{1,40}", "[a-z]{9}-[a-z]{9}", "[!-~]{8}", "[A-z]{8}", "(?i)a", "a|.*", "([a-z]{8}){8}", r"\pL{4}"),
        *("[[:print:]]{8}", "[\u4e00-\u9fff]{8}", "g?h?i?j?k?l?m?n?o?" * 2, "[a-z]{4}{9}", "[z-a]", ""),
        *("[0-9]{4,2}", "[a-z]{0,0}"),
    ],
)
def test_wide_or_broken_patterns_are_rejected(pattern):
    with pytest.raises(ValueError, match=r"free text|backwards|empty"):
        check_identifier_pattern(pattern)


@pytest.mark.parametrize(
    "field",
    [
        {"type": "string"},
        {"type": "Text"},
        {"type": "identifier"},
        {"type": "identifier", "pattern": ".*"},
        {"type": "enum"},
        {"type": "integer", "min": 0},
        {"type": "enum", "one_of": list("abcdefgh"), "max_items": 20},
        {"type": "integer", "min": 32, "max": 126, "max_items": 20},
    ],
)
def test_check_rejects_a_field_that_could_carry_free_text(field):
    with pytest.raises(BadRules, match=r"rules\.yaml:\d+: .*free text"):
        load({"note": field})


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"parser": PARSER | {"tainted": False}}, "give it tainted: true"),
        ({"parser": PARSER | {"writes": True}}, "writes: false"),
        ({"parser": PARSER | {"private_reads": True}}, "private_reads: false"),
        ({"fields": {"sender": ORDER}}, "the handoff's own"),
        ({"fields": {"order": ORDER | {"max_items": 500}}}, "max_items"),
        ({"replies": {"hi": "It goes to {address}."}}, "private or unknown"),
        ({"replies": {"hi": "Hello {sender}."}}, "private or unknown"),
        ({"replies": {"hi": "{order.__class__}"}}, "private or unknown"),
        ({"public": {"address": {"type": "string"}}}, "free text"),
        ({"public": {"order": ORDER}}, "already a field"),
        ({"actions": {"go": {"profile": "dsk"}}}, "did you mean desk"),
        ({"actions": {"go": {"profile": "reader"}}}, "starts tainted"),
    ],
)
def test_check_rejects_an_unsound_handoff(change, text):
    with pytest.raises(BadRules, match=text):
        load(**change)


@pytest.fixture(scope="module")
def handoff():
    return load()


def test_a_good_intent_passes_and_fits_the_published_schema(handoff):
    intent = GOOD | {"others": ["ORD-1002"], "count": 0, "urgent": False}
    assert authorize(handoff, SCOPE, intent) == intent
    assert authorize(handoff, SCOPE, GOOD | {"urgent": None}) == GOOD
    schema = intent_schema(handoff, SCOPE["action"])
    jsonschema.validate(intent, schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid(GOOD | {"note": "x"})
    assert "ORD-1001" not in json.dumps(schema)


@pytest.mark.parametrize(
    "change",
    [
        *({"action": each} for each in ("close", "SPY", ["refund"], None)),
        *({"order": each} for each in ("ORD-2002", *SCOPE["order"][1:], ["ORD-1001"], "SPY\ud800", None)),
        *({"others": each} for each in ([], "ORD-1002", ["ORD-1002"] * 2, ["ORD-1002", "ORD-2002"], [["SPY"]])),
        *({"amount": each} for each in (101, -1, "9", True, float("nan"), float("inf"), 10**400)),
        {"count": 1.5},
        {"reason": "late SPY"},
        {"urgent": 1},
        {"SPY": None},
    ],
)
def test_anything_else_is_refused_without_being_quoted(handoff, change):
    with pytest.raises(Refused) as caught:
        authorize(handoff, SCOPE, GOOD | change)
    assert caught.value.finding.reason is Reason.INTENT_NOT_ALLOWED
    assert "SPY" not in repr(caught.value.finding)


@pytest.mark.parametrize("scope", [{"action": ["refund"]}, SCOPE | {"reason": ["damaged"]}, SCOPE | {"amount": []}])
def test_an_identifier_needs_a_scope_and_any_field_may_have_one(handoff, scope):
    with pytest.raises(Refused, match="outside the caller's scope"):
        authorize(handoff, scope, GOOD)
