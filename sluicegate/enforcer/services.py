"""What the steps work with. No adapter is given any of it."""

from dataclasses import dataclass

from session_tagging.labels import Labels
from sluicegate.enforcer.approvals import Approvals
from sluicegate.enforcer.callers import Callers
from sluicegate.enforcer.dialing import Dialer
from sluicegate.enforcer.grants import Grants
from sluicegate.enforcer.journal import Journal
from sluicegate.enforcer.live_rules import LiveRules
from sluicegate.enforcer.memories import HiddenText, Remembered
from sluicegate.enforcer.rate_limits import RateLimits
from sluicegate.enforcer.secret_swap import Credentials
from sluicegate.quotas import Decoding
from sluicegate.store import Store


@dataclass(frozen=True, slots=True)
class Services:
    rules: LiveRules
    callers: Callers
    rate_limits: RateLimits
    decoding: Decoding
    approvals: Approvals
    grants: Grants
    dialer: Dialer
    store: Store
    journal: Journal
    credentials: Credentials
    labels: Labels
    remembered: Remembered
    hidden: HiddenText
