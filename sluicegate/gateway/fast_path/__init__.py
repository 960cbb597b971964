"""Serves well-formed tool calls without the SDK's HTTP transport."""
