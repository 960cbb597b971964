"""Fuzz targets for the parsers that are Sluicegate's own. docs/faults.md says how to run them."""
