"""The eight steps that every action takes: the only code that joins the policy, the store and the broker.

An adapter imports what is named here, and `pins`. import-linter keeps it from the other modules.
"""

from sluicegate.enforcer.callers import Agent, Caller
from sluicegate.enforcer.company_proxy import CompanyProxy
from sluicegate.enforcer.deliveries import delivery_of
from sluicegate.enforcer.dialing import Dial
from sluicegate.enforcer.enforcer import TOKEN_HEADERS, Enforcer, tokens_in
from sluicegate.enforcer.journal import Journal, digest_of, summary
from sluicegate.enforcer.live_rules import LiveRules
from sluicegate.enforcer.logins import LoginNeeded, Logins, login_needed
from sluicegate.enforcer.open_streams import OpenStream
from sluicegate.enforcer.own_traffic import OwnTraffic, without_instance
from sluicegate.enforcer.permits import Login, Permit
from sluicegate.enforcer.questions import Choice, Prompt, Question
from sluicegate.enforcer.refusals import Refusal, refuse_after
from sluicegate.enforcer.response_heads import ResponseHead
from sluicegate.enforcer.sessions import Sessions
from sluicegate.enforcer.workloads import Workload

__all__ = [
    "TOKEN_HEADERS",
    "Agent",
    "Caller",
    "Choice",
    "CompanyProxy",
    "Dial",
    "Enforcer",
    "Journal",
    "LiveRules",
    "Login",
    "LoginNeeded",
    "Logins",
    "OpenStream",
    "OwnTraffic",
    "Permit",
    "Prompt",
    "Question",
    "Refusal",
    "ResponseHead",
    "Sessions",
    "Workload",
    "delivery_of",
    "digest_of",
    "login_needed",
    "refuse_after",
    "summary",
    "tokens_in",
    "without_instance",
]
