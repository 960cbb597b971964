"""Confines the servers that the gateway starts."""
