"""From an agent host's MCP config to first rules, and to a new config that points at the gateway."""


class LeftOut(Exception):
    """A server that can't be put behind the gateway as it stands. The text says why, and shows no key."""
