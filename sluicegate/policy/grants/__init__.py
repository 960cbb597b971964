"""Grants: a person's approval of more calls like the one that they were shown."""
