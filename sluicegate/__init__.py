"""Sluicegate enforces what containerized MCP servers may send."""
