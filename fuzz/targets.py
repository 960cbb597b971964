"""Every target, by name."""

from fuzz import codecs, heads, mcp_messages, policies, provenance, requests, streams, wire

_MODULES = (codecs, heads, requests, policies, provenance, streams, wire, mcp_messages)
TARGETS = {target.name: target for module in _MODULES for target in module.TARGETS}
