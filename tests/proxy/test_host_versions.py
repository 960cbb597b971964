"""Which version a host is spoken to in, when it offers more than one."""

from contextlib import suppress
from socketserver import TCPServer

from h2.errors import ErrorCodes

from tests.support.http2 import Client, Frames
from tests.support.instance import wait_for
from tests.support.proxy import HOST, Raw, new_gate, request
from tests.support.upstream import Upstream


class Chooser(Upstream):
    """It picks the first of `protocols` that it is offered, and answers only in HTTP/1.1, as IIS may."""

    def __init__(self, folder):
        super().__init__(folder)
        self.protocols, self.picked = ["h2", "http/1.1"], []

    def finish_request(self, request, client_address):
        context = self.authority._context((HOST,))
        context.set_alpn_protocols(self.protocols)
        with suppress(OSError), context.wrap_socket(request, server_side=True) as connection:
            self.picked.append(connection.selected_alpn_protocol())
            if connection.selected_alpn_protocol() != "h2":
                TCPServer.finish_request(self, connection, client_address)
                return
            frames = Frames(connection, client_side=False)
            while 1 not in frames.streams:
                frames.receive()
            frames.h2.reset_stream(1, ErrorCodes.HTTP_1_1_REQUIRED)
            frames.flush()
            while connection.recv(65536):
                pass


def test_a_host_that_would_pick_http2_gets_http1_for_a_client_of_that_or_if_it_asks(tmp_path):
    def ask():
        with Raw(gate) as raw:
            return raw.tunnel().ask(request()).status

    def picked(count):
        wait_for(lambda: len(host.picked) >= count)
        taken, host.picked = sorted(host.picked, key=str), []
        return taken

    with Chooser(tmp_path / "host") as host, new_gate(tmp_path / "gate", upstream=host) as gate:
        host.reply = lambda received: (200, {"Connection": "close"}, b"")
        assert (ask(), picked(2)) == (200, ["h2", "http/1.1"])
        assert (ask(), picked(1)) == (200, ["http/1.1"])
        host.protocols = []
        assert (ask(), picked(2)) == (200, [None, None])
        assert (ask(), picked(1)) == (200, [None])
        assert len(host.received) == 4

        host.protocols = ["h2", "http/1.1"]
        with Raw(gate) as raw:
            client = Client(raw.tunnel(alpn=["h2"]), HOST)
            assert (client.ask().status, picked(2)) == (200, ["h2", "http/1.1"])
            upload = client.open(method="PUT", end=False)
            client.send(upload, bytes(200_000), end=True)
            assert (client.response(upload).status, picked(1)) == (200, ["http/1.1"])
        assert [len(each.body) for each in host.received[4:]] == [0, 200_000]
