"""Hosts, paths, URLs and targets, and the lists that match them."""
