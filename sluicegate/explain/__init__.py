"""Puts decisions and rules into words for the operator."""
