"""The ways in which the gateway reaches a server."""
