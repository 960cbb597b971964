"""A tool call while it is open: what it named, and what its server has used up of that."""

from collections import Counter
from dataclasses import replace

from sluicegate.payloads.messages import Kind, Target
from sluicegate.policy.actions import CallBounds, Context, Use
from sluicegate.policy.call_binding import is_for_the_call, key_of, uses
from sluicegate.policy.decide import Decision
from sluicegate.policy.gate import is_listed, is_ungated
from sluicegate.policy.models.labels import Effect
from sluicegate.policy.models.tools import Tool
from sluicegate.policy.patterns.urls import parse_url
from sluicegate.policy.plan import Plan


class OpenCall:
    def __init__(self, call_id: str, session: str, context: Context, decision: Decision) -> None:
        self.id = call_id
        self.session = session
        self.sightings: Counter[object] = Counter()
        """The scanner's hits, for each view of what the call brought in."""
        self.read_untrusted = False
        """Its server was given untrusted text while it was open, which a trusted tool's result could now repeat."""
        self.prepaid_sends = int(decision.effect is Effect.EXTERNAL_EGRESS)
        """The call itself counted against max_sends, so the send that carries it out doesn't count again."""
        self._context = context
        self._part = part = next(iter(decision.plan.parts), None)
        tool, targets = (part.rule, part.targets) if part and isinstance(part.rule, Tool) else (Tool(), ())
        self._origins = frozenset(parse_url(target.value).origin for target in targets if target.kind is Kind.URL)
        approved = decision.gate in ("approved", "granted")
        self.bounds = CallBounds(
            call_id,
            decision.effect,
            "approved" if approved else "ungated" if part and is_ungated(part, context) else None,
            Counter(map(key_of, targets)) if tool.targets else None,
            self._origins,
            supporting=tool.supporting,
            reads_authors=decision.authors is not None,
        )

    def charge(self, plan: Plan) -> Counter[Use]:
        """Returns what the action used up."""
        if used := uses(self.bounds, plan):
            self.bounds = replace(self.bounds, spent=Counter(self.bounds.spent) + used)
        return used

    def without(self, used: Counter[Use]) -> CallBounds:
        """The call's bounds as they would be if one action's use of its targets hadn't been counted."""
        return replace(self.bounds, spent=Counter(self.bounds.spent) - used)

    def give_back(self, used: Counter[Use]) -> None:
        self.bounds = self.without(used)

    def redirected(self, plan: Plan, method: str, location: str) -> None:
        """Raises ValueError for a location that isn't a plain URL."""
        bounds, url = self.bounds, parse_url(location)
        if not self._origins or self._part is None:
            return
        target = Target(Kind.URL, url.origin + url.target)
        # An open redirect on an ungated site would otherwise carry a URL's data to anyone.
        stays = url.origin in self._origins or is_listed(target, self._part, self._context)
        self.bounds = replace(bounds, origins=bounds.origins | {url.origin})
        if (stays or bounds.cleared != "ungated") and is_for_the_call(bounds, plan):
            self.bounds = replace(
                self.bounds,
                redirects=Counter(bounds.redirects) + Counter([key_of(target)]),
                redirected_methods=bounds.redirected_methods | {(key_of(target), method)},
            )
