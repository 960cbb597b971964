"""One server misbehaves at the SMTP relay while another goes on, in a process whose memory is capped."""

import asyncio
import queue
import smtplib
import socket
import ssl
from contextlib import ExitStack, suppress

import pytest

from sluicegate.payloads.limits import PIECE
from sluicegate.smtp.upstream import stuffed
from tests.support.faults import gate_with_relay, letter, relay_client
from tests.support.instance import wait_for
from tests.support.proxy import MB, capped, forget_peak, memory

BOT, ANN = "bot@corp.example", "ann@corp.example"
LINE = b"a" * 1022 + b"\r\n"


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream, shared_service):
    with gate_with_relay(tmp_path_factory.mktemp("gate"), shared_upstream, shared_service, "--drain", "100") as running:
        capped(running, 500)
        yield running
    assert "Traceback" not in running.output


def neighbour_is_served(gate):
    with relay_client(gate, "127.0.0.2") as client:
        return client.sendmail(BOT, ANN, letter(gate.session(), LINE * 300)) == {}


def begin(client, data):
    client.mail(BOT)
    client.rcpt(ANN)
    assert client.docmd("DATA")[0] == 354
    client.send(data)


def test_a_recipient_past_the_limit_is_put_off_and_the_others_get_the_mail(gate, service):
    everyone, service.most_recipients = [f"r{number}@corp.example" for number in range(1001)], 1000
    with relay_client(gate) as client:
        refused = client.sendmail(BOT, everyone, letter(gate.session(), to=",\r\n ".join(everyone)))
    assert refused == {everyone[-1]: (452, b"4.5.3 A mail takes 1000 recipients at most")}
    assert [each.recipients for each in service.delivered] == [everyone[:-1]]


def test_huge_headers_are_refused(gate, service):
    with relay_client(gate) as client, pytest.raises(smtplib.SMTPDataError, match=r"552.*\(too_large\)"):
        client.sendmail(BOT, ANN, (b"X-Filler: " + LINE) * 300 + letter(gate.session()))
    assert service.connections == 0


def test_one_server_can_not_take_all_the_memory_for_mail(gate, service):
    before = forget_peak(gate)
    with ExitStack() as stack:
        hoarders = [stack.enter_context(relay_client(gate)) for _ in range(4)]
        for client in hoarders:
            stack.callback(client.close)
            begin(client, letter(gate.session(), b"a" * 40 * MB))
        assert neighbour_is_served(gate)
        hoarders[-1].send(b"\r\n.\r\n")
        code, text = hoarders[-1].getreply()
        assert code == 451 and b"(rate_limited)" in text
    assert len(service.delivered) == 1 and memory(gate) - before < 150
    with relay_client(gate) as client:
        assert client.sendmail(BOT, ANN, letter(gate.session(), LINE * 20_000)) == {}


@pytest.mark.parametrize("data", [b"NOOP\r\n" * 100_000, b"x" * MB], ids=["commands", "endless line"])
def test_a_client_that_sends_ahead_and_never_reads_costs_little(gate, service, data):
    before = forget_peak(gate)
    with socket.create_connection(gate.address("smtp"), timeout=1) as flooder:
        with suppress(OSError):
            for _ in range(50):
                flooder.sendall(data)
        assert neighbour_is_served(gate)
    assert memory(gate) - before < 20


def test_a_flood_of_handshakes_that_never_begin_is_turned_away(gate):
    def is_greeted(source):
        options = {"source_address": (source, 0), "context": ssl.create_default_context(cafile=gate.ca)}
        with suppress(OSError), smtplib.SMTP_SSL(*gate.address("smtps"), "client", **options):
            return True

    with ExitStack() as stack:
        flood = [stack.enter_context(socket.create_connection(gate.address("smtps"), timeout=10)) for _ in range(101)]
        assert flood[-1].recv(1) == b""
        assert is_greeted("127.0.0.2")
    wait_for(lambda: is_greeted("127.0.0.1"))


@pytest.mark.parametrize("shift", range(-4, 3))
def test_a_dot_is_doubled_wherever_a_large_mail_is_cut(shift):
    data = b".a".ljust(PIECE + shift, b"a") + b"\r\n.\r\nb.\r\n"
    assert b"".join(stuffed(data)) == b"." + data.replace(b"\r\n.", b"\r\n..")


def test_sigterm_finishes_the_mail_under_way_and_begins_no_other(gate, service):
    """It stops the module's instance, so it comes last."""
    arrived, answers = [], queue.Queue()

    async def hold(server):
        arrived.append(server)
        await asyncio.to_thread(answers.get, timeout=60)

    service.on_data = hold
    with relay_client(gate) as busy, relay_client(gate) as idle:
        begin(busy, letter(gate.session()) + b".\r\n")
        wait_for(lambda: arrived)
        gate.process.terminate()
        assert idle.getreply()[0] == 421
        answers.put(None)
        assert [busy.getreply()[0] for _ in range(2)] == [250, 421]
    assert gate.process.wait(60) == 0 and len(service.delivered) == 1
