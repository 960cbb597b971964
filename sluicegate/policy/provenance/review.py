"""All that follows from one result: whether it taints, what is hidden, and what its session remembers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jsonschema
from referencing import Registry

from sluicegate.policy.actions import Action, Call, Context
from sluicegate.policy.decide import Decision
from sluicegate.policy.models.labels import Rule
from sluicegate.policy.models.provenance import Authors
from sluicegate.policy.policy import Policy
from sluicegate.policy.provenance.memory import MENTIONS, Memories, from_result, trusted_mentions
from sluicegate.policy.provenance.results import Sifted, documents_in

type Result = dict[str, Any] | str
"""A message from a server, or the body of a response."""


@dataclass(frozen=True, slots=True)
class Review[R: Result]:
    result: R
    """With a stranger's text hidden, if the rule hides."""
    taints: bool = False
    hidden: list[str] = field(default_factory=list)
    """What each marker stands for, by its number."""
    memories: Memories = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Reviewer:
    decision: Decision
    context: Context
    chosen: Any
    """What the model sent, if the session was tainted then."""
    vouches: bool
    """Whether the links, addresses and numbers in its trusted text are to be remembered."""

    @property
    def needs_result(self) -> bool:
        """Whether a rule asks for it. The text check only takes what happens to come in one piece."""
        rule = self.decision.plan.parts[0].rule
        return bool(self.decision.authors) or (
            isinstance(rule, Rule) and any(not each.argument for each in rule.remember.values())
        )

    def review[R: Result](self, result: R, marker: Callable[[int], str], schema: Any = None) -> Review[R]:
        rule, authors = self.decision.plan.parts[0].rule, self.decision.authors
        assert isinstance(rule, Rule)
        trusted: Any = result if rule.output == "trusted" else ""
        if authors is None:
            return Review(result, memories=self._memories(rule, result, trusted, trusted))
        if isinstance(result, dict) and result.get("isError"):  # An error may quote anyone.
            authors = _trusting_nobody(authors)
        sifted = Sifted(authors, self.context, schema, marker)
        trusted = sifted.of(result)
        if authors.trusted_when and isinstance(result, dict) and _could_be_forged(result, authors, sifted):
            authors = _trusting_nobody(authors)
            sifted = Sifted(authors, self.context, schema, marker)
            trusted = sifted.of(result)
        own = trusted
        if any(each.trusted_only and each.result for each in rule.remember.values()):
            own = Sifted(authors, self.context, schema, lambda _: "", shows=False).of(result)
        memories = self._memories(rule, result, trusted, own)
        # A prompt or a resource has no form in which a marker could stand for it.
        can_hide = isinstance(result, str) or "content" in result or "message" in result
        if not sifted.strangers or authors.otherwise == "taint" or not can_hide:
            return Review(result, bool(sifted.strangers), memories=memories)
        if isinstance(result, dict) and not _fits(trusted, schema):
            trusted = sifted.as_one(result)
        return Review(trusted, hidden=sifted.strangers, memories=memories)

    def _memories(self, rule: Rule, whole: Result, trusted: Result, own: Result) -> Memories:
        """`trusted` has the shown fields of strangers' items, such as their ids, and `own` doesn't."""
        memories = {
            name: from_result(each, documents_in(own if each.trusted_only else whole), self.chosen)
            for name, each in rule.remember.items()
            if each.argument is None
        }
        if self.vouches:
            memories[MENTIONS] = trusted_mentions(documents_in(trusted), self.chosen)
        return memories


def _trusting_nobody(authors: Authors) -> Authors:
    return authors.model_copy(update={"trusted_when": {}})


def _could_be_forged(result: dict[str, Any], authors: Authors, sifted: Sifted) -> bool:
    """A block of an item, such as a mail's body, may quote anyone if another is a stranger's."""
    blocks = result.get("content")
    is_in_parts = isinstance(blocks, list) and len(blocks) + (result.get("structuredContent") is not None) > 1
    return authors.items == "$" and is_in_parts and bool(sifted.strangers)


def _fits(result: dict[str, Any], schema: Any) -> bool:
    if schema is None or result.get("isError") or "content" not in result:
        return True
    try:
        # With a registry of its own, the validator fetches nothing that the schema refers to.
        validator = jsonschema.Draft202012Validator(schema, registry=Registry())
        return bool(validator.is_valid(result.get("structuredContent")))
    except Exception:
        return False


def reviewer_for(policy: Policy, context: Context, action: Action, decision: Decision) -> Reviewer | None:
    """None if nothing turns on what the result says."""
    parts, plan = decision.plan.parts, decision.plan
    if len(parts) != 1 or not isinstance(rule := parts[0].rule, Rule) or decision.findings or decision.gate == "start":
        return None
    if plan.reader and plan.reader.batch:
        return None
    is_call = isinstance(action, Call)
    # A model's own API is a route whose reply is trusted, and would vouch for whatever a tainted model wrote.
    vouches = policy.rules.sessions.check_text and rule.output != "untrusted" and (is_call or not decision.tainted)
    if not (vouches or decision.authors or any(each.argument is None for each in rule.remember.values())):
        return None
    sent = (
        dict(action.arguments)
        if isinstance(action, Call)
        else [parts[0].url and parts[0].url.value, getattr(action, "body", None)]
    )
    return Reviewer(decision, context, sent if decision.tainted else None, vouches)
