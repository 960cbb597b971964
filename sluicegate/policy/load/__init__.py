"""Reads rule files, checks them, and builds the policy."""
