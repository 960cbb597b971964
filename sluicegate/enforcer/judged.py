"""What the steps hand to a permit."""

from dataclasses import dataclass

from sluicegate.enforcer.callers import Agent, Caller
from sluicegate.enforcer.charges import Charges
from sluicegate.policy.actions import Action, Context
from sluicegate.policy.decide import Decision
from sluicegate.policy.open_call import OpenCall
from sluicegate.policy.policy import Policy


@dataclass(slots=True, repr=False)
class Judged:
    """What steps 1 to 5 found out about an action."""

    policy: Policy
    who: Caller | Agent
    action: Action
    decision: Decision
    call: OpenCall | None = None
    """The call that it opened, or that it is charged to."""
    alone: bool = True
    """No other call was open, so what comes back is seen by this call only."""
    charges: Charges | None = None
    context: Context | None = None
