"""The MCP gateway: the agent's way to its servers, which tells the enforcer whose call is open at each."""

from sluicegate.gateway.listener import serve

__all__ = ["serve"]
