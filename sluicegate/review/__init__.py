"""Reads the decision log beside the rules: what a change would flip, and which rules are missing."""
