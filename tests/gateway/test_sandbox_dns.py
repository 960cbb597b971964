"""A sandbox's resolver reads queries as the --dns listener does."""

import random

import dns.message
import dns.rcode

from sluicegate.gateway.interception.names import Names


def test_a_query_with_edns_gets_it_back_with_the_names_own_address():
    names, query = Names(), dns.message.make_query("XN--strae-oqa.example", "A", use_edns=0)
    answer = dns.message.from_wire(names.answer(query.to_wire()))
    assert query.is_response(answer) and answer.edns == 0
    assert names.host_at(answer.answer[0][0].address) == "xn--strae-oqa.example"


def test_a_damaged_query_gets_a_well_formed_answer_or_none():
    names, dice, codes = Names(), random.Random(5), set()
    good = dns.message.make_query("api.corp.example", "A", use_edns=0, pad=64).to_wire()
    for _ in range(3000):
        damaged = bytearray(good)
        for _ in range(2):
            damaged[dice.randrange(len(good))] = dice.choice([0, 1, 8, 15, 40, 0xC0, dice.randrange(256)])
        if answer := names.answer(bytes(damaged)):
            assert answer[:2] == damaged[:2] and answer[2] & 0x80 and len(answer) <= 512
            codes.add(answer[3] & 15)
    assert {dns.rcode.NOERROR, dns.rcode.NXDOMAIN, dns.rcode.NOTIMP, dns.rcode.REFUSED} <= codes
