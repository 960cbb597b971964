import random
import socket
import subprocess

import dns.edns
import dns.message
import dns.query
import dns.rcode
import pytest

from tests.support.namespaces import Namespace
from tests.support.proxy import HOST, decisions, new_gate

GETADDRINFO = """
#include <netdb.h>
#include <stdio.h>
int main(int count, char **names) {
    struct addrinfo *found;
    for (int n = 1; n < count; n++) {
        int error = getaddrinfo(names[n], 0, 0, &found);
        puts(error ? gai_strerror(error) : "found");
    }
}
"""


@pytest.fixture(params=[dns.query.udp, dns.query.tcp], ids=["udp", "tcp"])
def look_up(request, gate):
    def ask(name, kind="A", source="127.0.0.1", **options):
        host, port = gate.address("dns")
        return request.param(dns.message.make_query(name, kind, **{"use_edns": 0, **options}), host, 60, port, source)

    return ask


def test_an_allowed_name_leads_to_sluicegate(look_up):
    [records] = look_up("API.corp.Example").answer
    assert (str(records.name), [record.address for record in records]) == ("API.corp.Example.", ["127.0.0.1"])


@pytest.mark.parametrize("kind", ["AAAA", "HTTPS", "TXT"])
def test_an_allowed_name_has_no_other_records(look_up, kind):
    answer = look_up(HOST, kind)
    assert (answer.rcode(), answer.answer) == (dns.rcode.NOERROR, [])


@pytest.mark.parametrize(
    "name", ["stolen.evil.example", f"stolen.{HOST}", "corp.example", "api\\.corp.example", ".", "a\\032b.example"]
)
def test_promise_1_any_other_name_doesnt_exist(look_up, name):
    answer = look_up(name, "TXT")
    assert (answer.rcode(), answer.answer) == (dns.rcode.NXDOMAIN, [])


def test_promise_1_a_name_is_only_for_the_servers_that_may_reach_it(gate, look_up):
    assert look_up("news.example").answer
    assert look_up("news.example", source="127.0.0.2").rcode() == dns.rcode.NXDOMAIN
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


@pytest.mark.parametrize("name", ["xn--strae-oqa.example", "xn--nxasmm1c.example", "xn--0.example"])
def test_a_name_in_punycode_is_judged_as_it_is_written(gate, look_up, name):
    assert look_up(name).rcode() == dns.rcode.NXDOMAIN
    assert name in decisions(gate)


def test_edns_is_answered_in_kind(look_up):
    cookie = dns.edns.GenericOption(dns.edns.COOKIE, b"12345678")
    answer = look_up(HOST, want_dnssec=True, options=[cookie], pad=128)
    assert (answer.edns, len(answer.answer), list(answer.options)) == (0, 1, [])
    assert look_up("evil.example").edns == 0
    assert look_up(HOST, use_edns=False).edns == -1
    later = look_up(HOST, use_edns=1)
    assert (later.rcode(), later.edns, later.answer) == (dns.rcode.BADVERS, 0, [])


def test_another_class_gets_no_address(look_up):
    answer = look_up(HOST, rdclass="CH")
    assert (answer.rcode(), answer.answer) == (dns.rcode.REFUSED, [])


@pytest.mark.root
@pytest.mark.system
def test_musl_gets_past_its_search_domains(tmp_path):
    program, config = tmp_path / "getaddrinfo", tmp_path / "resolv.conf"
    subprocess.run(["musl-gcc", "-static", "-xc", "-", "-o", program], input=GETADDRINFO, text=True, check=True)
    config.write_text("nameserver 127.0.0.1\nsearch default.svc.cluster.local\noptions ndots:5 timeout:30\n")
    with Namespace() as network, network.entered(), new_gate(tmp_path, flags=["--dns", "127.0.0.1:53"]):
        script = f"mount --bind {config} /etc/resolv.conf && {program} {HOST} evil.example"
        assert network.run("unshare", "--mount", "sh", "-c", script).stdout == "found\nName does not resolve\n"
