"""All that steps 2 to 4 take from an action's payload. A replay of the log, which holds none, puts in its own."""

from typing import Any

from secrets_broker.http import Request
from sluicegate.payloads import BatchFormat, MessageFormat, read_batch, read_envelope, read_messages
from sluicegate.payloads.batches import Batch
from sluicegate.payloads.messages import Envelope, Message, Reading, Target
from sluicegate.policy.actions import Call
from sluicegate.policy.arguments import Arguments, whole
from sluicegate.policy.models.labels import Rule
from sluicegate.policy.models.repositories import Repositories
from sluicegate.policy.models.tools import Tool
from sluicegate.policy.patterns.targets import targets_in
from sluicegate.policy.provenance.memory import as_remembered
from sluicegate.policy.provenance.mentions import Mention, mentions_in
from sluicegate.policy.provenance.sent_content import content_of
from sluicegate.policy.selectors import select
from sluicegate.policy.ungated_arguments import beside_targets


class PayloadReader:
    def arguments(self, request: Request | None, call: Any, repos: Repositories | None) -> Arguments:
        return Arguments(request, call, repos)

    def targets(self, rule: Rule, arguments: Arguments) -> list[Target]:
        return [
            target
            for named in rule.targets
            for value in select(named.path, arguments)
            for target in targets_in(value, named.kind)
        ]

    def blind_targets(self, tool: Tool, arguments: Arguments) -> list[Target]:
        return self.targets(tool.model_copy(update={"targets": tool.blind_paths}), arguments)

    def beside_targets(self, tool: Tool, arguments: Arguments) -> Message:
        return beside_targets(tool, arguments)

    def to_remember(self, rule: Rule, arguments: Arguments) -> dict[str, list[str]]:
        named = {name: each.argument for name, each in rule.remember.items() if each.argument}
        return {name: as_remembered(select(selector, arguments)) for name, selector in named.items()}

    def mentions(self, sent: Request | Envelope | Call) -> frozenset[Mention]:
        return frozenset(mentions_in(content_of(sent)))

    def messages(self, format: MessageFormat, request: Request) -> Reading[Request]:
        return read_messages(format, whole(request))

    def mail(self, envelope: Envelope) -> Reading[Envelope]:
        return read_envelope(envelope)

    def batch(self, format: BatchFormat, request: Request) -> Batch:
        return read_batch(format, whole(request))


AS_SENT = PayloadReader()
