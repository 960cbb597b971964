"""Asks the host's user about a tool call that waits for a person. No question from a server is passed on."""
