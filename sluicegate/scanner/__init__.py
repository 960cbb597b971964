"""Finds injection-shaped text."""
