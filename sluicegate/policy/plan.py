"""What an action would do, once it has been routed and read: the same for every protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from secrets_broker.http import Request, Response
from sluicegate.payloads.messages import Envelope, Kind, Message, Target
from sluicegate.policy.models.destinations import Route
from sluicegate.policy.models.labels import Labelled, Rule
from sluicegate.policy.models.tools import Tool
from sluicegate.policy.patterns.allowlist import Allowlist
from sluicegate.policy.policy import Place
from sluicegate.policy.provenance.mentions import Mention
from sluicegate.reasons import Finding

_NOTHING = Message((), ())


@dataclass(slots=True)
class Part:
    """One routed request or call. A batch has several."""

    rule: Labelled
    origin: str
    messages: Sequence[Message] = ()
    """As they would leave: a blind recipient here is one that the rules keep."""
    targets: Sequence[Target] = ()
    """Those that its arguments name."""
    request: Request | None = None
    ungated: Sequence[Allowlist] = ()
    beside: Message = _NOTHING
    """For a tool with ungated_arguments, what the call says beside its targets. Only the gate reads it."""
    blind: Sequence[Target] = ()
    """Those of a call's targets that it names as blind copies."""
    overrides: frozenset[str] = frozenset()
    """The other methods as which a framework may serve the request."""

    mentions: frozenset[Mention] = frozenset()
    """The links, addresses and long numbers in its text, if the rules check that."""
    to_remember: Mapping[str, list[str]] = field(default_factory=dict)
    """Its arguments that the session is to remember if it is clean."""

    @property
    def url(self) -> Target | None:
        return Target(Kind.URL, self.request.origin + self.request.target) if self.request else None


@dataclass(slots=True)
class Plan:
    """Filled in step by step, so that a refusal half-way still tells how far the action got."""

    place: Place | None = None
    reader: Route | None = None
    """The route that says how to read the body."""
    listed: bool = False
    """Every request in it has a route. Without that, not even observe attaches a secret."""
    parts: list[Part] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    outgoing: Request | Envelope | None = None
    """The payload less its blind recipients, if it had any."""
    removed: list[Target] = field(default_factory=list)
    secret: str | None = None
    """The secret whose placeholder was presented."""
    answer: Response | None = None
    """The reply, for a request that Sluicegate answers itself."""
    challenge: bool = False

    @property
    def breadth(self) -> int:
        """How many targets and mentions there are to check."""
        count = len(self.removed)
        for part in self.parts:
            count += len(part.targets) + len(part.mentions) + len(part.beside.recipients)
            for message in part.messages:
                count += len(message.recipients)
        return count

    @property
    def read_as(self) -> str | None:
        """How its targets were found. A replay can use the logged targets only if its rules find them the same way."""
        rule = self.parts[0].rule if self.parts else None
        if not isinstance(rule, Rule):
            return None
        message = [self.reader.message_digest] if self.reader and self.reader.message else []
        paths = [*rule.targets, *(rule.ungated_arguments or () if isinstance(rule, Tool) else ())]
        return " ".join([f"{each.path}:{each.kind or ''}" for each in paths] + message) or None
