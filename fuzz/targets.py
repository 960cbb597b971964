"""Every target, by name."""

from fuzz import codecs, policies, requests, wire

TARGETS = {target.name: target for module in (codecs, requests, policies, wire) for target in module.TARGETS}
