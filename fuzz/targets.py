"""Every target, by name."""

from fuzz import codecs, policies, provenance, requests, wire

TARGETS = {
    target.name: target for module in (codecs, requests, policies, provenance, wire) for target in module.TARGETS
}
