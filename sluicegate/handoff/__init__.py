"""The typed handoff from a tainted session to a clean one."""
