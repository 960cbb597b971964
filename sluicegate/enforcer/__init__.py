"""The eight steps that every action takes: the only code that joins the policy, the store and the broker."""

from sluicegate.enforcer.callers import Caller, Workload
from sluicegate.enforcer.dialing import Dial
from sluicegate.enforcer.enforcer import Enforcer
from sluicegate.enforcer.permits import Permit
from sluicegate.enforcer.refusals import Refusal

__all__ = ["Caller", "Dial", "Enforcer", "Permit", "Refusal", "Workload"]
