"""Puts an instance together: the enforcer, the adapters that its flags ask for, and its housekeeping."""
