import random
import socket

import dns.message
import dns.query
import dns.rcode
import pytest

from tests.support.proxy import HOST, decisions


@pytest.fixture(params=[dns.query.udp, dns.query.tcp], ids=["udp", "tcp"])
def look_up(request, gate):
    def ask(name, kind="A", source="127.0.0.1"):
        host, port = gate.address("dns")
        return request.param(dns.message.make_query(name, kind, use_edns=0), host, 60, port, source)

    return ask


def test_an_allowed_name_leads_to_sluicegate(look_up):
    [records] = look_up("API.corp.Example").answer
    assert (str(records.name), [record.address for record in records]) == ("API.corp.Example.", ["127.0.0.1"])


@pytest.mark.parametrize("kind", ["AAAA", "HTTPS", "TXT"])
def test_an_allowed_name_has_no_other_records(look_up, kind):
    answer = look_up(HOST, kind)
    assert (answer.rcode(), answer.answer) == (dns.rcode.NOERROR, [])


@pytest.mark.parametrize("name", ["stolen.evil.example", f"stolen.{HOST}", "corp.example", ".", "a\\032b.example"])
def test_promise_1_any_other_name_is_refused(look_up, name):
    answer = look_up(name, "TXT")
    assert (answer.rcode(), answer.answer) == (dns.rcode.REFUSED, [])


def test_promise_1_a_name_is_only_for_the_servers_that_may_reach_it(gate, look_up):
    assert look_up("news.example").answer
    assert look_up("news.example", source="127.0.0.2").rcode() == dns.rcode.REFUSED
    assert look_up(HOST, source="127.0.0.9").rcode() == dns.rcode.REFUSED
    assert "news.example" in decisions(gate) and "unknown_server" in decisions(gate)


def test_damaged_queries_do_no_harm(gate):
    good, dice = dns.message.make_query(HOST, "A"), random.Random(3)
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for _ in range(20):
            for _ in range(25):
                damaged = bytearray(good.to_wire())
                for _ in range(3):
                    damaged[dice.randrange(len(damaged))] = dice.choice([0, 1, 46, 0xC0, 12, dice.randrange(256)])
                sender.sendto(damaged[: dice.choice([5, 99, 99])], gate.address("dns"))
            assert dns.query.udp(good, "127.0.0.1", 60, gate.address("dns")[1], "127.0.0.2").answer
    assert "Traceback" not in gate.output
