"""Fuzz targets for the parsers that are Sluicegate's own. docs/reference/limits.md says how to run them."""
