"""Every target, by name."""

from fuzz import codecs, heads, policies, provenance, requests, wire

TARGETS = {
    target.name: target for module in (codecs, heads, requests, policies, provenance, wire) for target in module.TARGETS
}
