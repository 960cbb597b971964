"""Intercepts all that a network namespace sends, with no root and no other program."""

from sluicegate.gateway.interception.connections import intercepted
from sluicegate.gateway.interception.namespace import PROXY, opened

__all__ = ["PROXY", "intercepted", "opened"]
