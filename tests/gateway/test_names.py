"""The resolver of an intercepted network, against a real DNS library."""

from ipaddress import ip_address

import dns.message
import dns.rcode
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluicegate.gateway.interception import names
from sluicegate.gateway.interception.names import Names


def ask(resolver, name, kind="A", **options):
    query = dns.message.make_query(name, kind, **options)
    response = dns.message.from_wire(resolver.answer(query.to_wire()))
    assert query.is_response(response)
    return response


def address_of(resolver, name, **options):
    return ask(resolver, name, **options).answer[0][0].address


def test_each_name_has_an_address_that_a_fetcher_will_accept():
    resolver = Names()
    one, two = address_of(resolver, "one.test"), address_of(resolver, "two.test", use_edns=0)
    assert (resolver.host_at(one), resolver.host_at(two)) == ("one.test", "two.test")
    assert address_of(resolver, "ONE.Test") == one and ip_address(one).is_global


@pytest.mark.parametrize("kind", ["AAAA", "HTTPS", "SRV", "TXT"])
def test_other_types_have_no_records(kind):
    response = ask(Names(), "one.test", kind)
    assert (response.rcode(), response.answer) == (dns.rcode.NOERROR, [])


@pytest.mark.parametrize("name", [".", r"one\.two.test", r"caf\233.test", "a\\010b.test", "127.1"])
def test_what_is_no_host_name_does_not_exist(name):
    assert ask(Names(), name).rcode() == dns.rcode.NXDOMAIN


def test_a_forgotten_names_address_is_not_another_names(monkeypatch):
    monkeypatch.setattr(names, "_MAX_NAMES", 2)
    resolver = Names()
    found = [address_of(resolver, f"{name}.test") for name in ("kept", "old", "kept", "new")]
    assert list(map(resolver.host_at, found)) == ["kept.test", found[1], "kept.test", "new.test"]


@given(st.binary(max_size=80))
def test_a_garbled_query_gets_no_answer_or_one_of_its_own_size(rest):
    query = b"\0\7\1\0\0\1" + bytes(6) + rest
    answer = Names().answer(query)
    assert answer is None or (answer[:2] == query[:2] and len(answer) <= len(query) + 16)
