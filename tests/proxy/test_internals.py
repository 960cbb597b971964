"""What sluicegate/proxy/internals.py relies on. When one of these fails, a release of mitmproxy has moved it."""

import asyncio
from contextlib import suppress

import h11
import pytest
from mitmproxy import connection, exceptions
from mitmproxy.proxy.server_hooks import ServerConnectHook, ServerConnectionHookData
from OpenSSL import SSL

from sluicegate.proxy import internals
from sluicegate.proxy.addon import SluicegateAddon
from sluicegate.proxy.embedding import bare_master
from sluicegate.proxy.options import UNSAFE_OPTIONS, unsafe_options
from sluicegate.proxy.receive_buffer import ReceiveBuffer
from sluicegate.settings import Address, Settings, StateFolder
from tests.support.proxy import HOST, TcpServer, echo, request

CLIENT = {"peername": ("127.0.0.1", 1), "sockname": ("127.0.0.1", 2)}


@pytest.fixture
def with_master(shared_upstream):
    """Runs `test(master)` in a loop of its own."""

    async def run(test):
        state, anywhere = StateFolder(shared_upstream.ca.parents[1]), Address("127.0.0.1", 0)
        master = bare_master(Settings(state.path, state, anywhere, anywhere))
        await master.running()
        try:
            await test(master)
        finally:
            await internals.stop_listening(master)
            await master.done()

    return lambda test: asyncio.run(run(test))


def test_a_client_can_be_taken_over_before_mitmproxy_reads_from_it(with_master):
    async def test(master):
        class Taker:
            async def client_connected(self, client):
                client.error = "taken"
                reader, writer = internals.streams_of(master, client)
                writer.write((await reader.readline()).upper())

        master.addons.add(Taker())
        [address] = await internals.start_listening(master, ["regular@127.0.0.1:0"])
        reader, writer = await asyncio.open_connection(*address)
        writer.write(b"hello\n")
        assert await reader.read() == b"HELLO\n"
        writer.close()
        await internals.stop_listening(master)
        with pytest.raises(ConnectionRefusedError):
            await asyncio.open_connection(*address)

    with_master(test)


def test_promise_1_a_guard_with_no_enforcer_lets_mitmproxy_forward_nothing(with_master):
    async def test(master):
        master.addons.add(SluicegateAddon(master))
        [address] = await internals.start_listening(master, ["regular@127.0.0.1:0"])
        reader, writer = await asyncio.open_connection(*address)
        writer.write(request(f"http://127.0.0.1:{server.port}/"))
        with suppress(ConnectionResetError):
            assert await reader.read() == b""
        writer.close()
        data = ServerConnectionHookData(connection.Server(address=(HOST, 443)), connection.Client(**CLIENT))
        await master.addons.handle_lifecycle(ServerConnectHook(data))
        assert data.server.error

    with TcpServer(echo) as server:
        with_master(test)
    assert server.connections == 0


def test_a_taken_port_is_reported(with_master):
    async def test(master):
        [outcome] = await internals.start_listening(master, [f"regular@127.0.0.1:{server.port}"])
        assert isinstance(outcome, OSError)

    with TcpServer(echo) as server:
        with_master(test)


def test_tls_comes_from_mitmproxys_own_configuration(with_master):
    async def test(master):
        client = connection.Client(**CLIENT)
        certificate = internals.tls_for_client(master, client, HOST, b"h2").get_certificate(as_cryptography=True)
        assert HOST in str(certificate.extensions) and "Sluicegate CA" in certificate.issuer.rfc4514_string()
        upstream = internals.tls_for_upstream(master, client, HOST, [b"http/1.1"])
        with pytest.raises(SSL.WantReadError):
            upstream.do_handshake()
        hello = upstream.bio_read(65536)
        assert internals.parse_client_hello(hello[:-1]) is None
        parsed = internals.parse_client_hello(hello)
        assert (parsed.sni, parsed.alpn_protocols) == (HOST, [b"http/1.1"])

    with_master(test)


@pytest.mark.parametrize(
    "change",
    [
        {"ssl_insecure": True},
        {"ignore_hosts": ["x"]},
        {"allow_hosts": ["x"]},
        {"tcp_hosts": ["x"]},
        {"stream_large_bodies": "1m"},
        {"validate_inbound_headers": False},
        {"mode": ["socks5"]},
    ],
)
def test_promise_1_unsafe_options_are_vetoed(with_master, change):
    async def test(master):
        master.options.update(server=False)
        master.addons.add(SluicegateAddon(master))
        with pytest.raises(exceptions.OptionsError, match=next(iter(change))):
            master.options.update(**change)
        assert unsafe_options(master.options) == []

    with_master(test)


def test_every_unsafe_option_exists(with_master):
    from mitmproxy.addons import clientplayback, intercept, proxyauth, upstream_auth

    async def test(master):
        others = (
            clientplayback.ClientPlayback(),
            intercept.Intercept(),
            proxyauth.ProxyAuth(),
            upstream_auth.UpstreamAuth(),
        )
        master.addons.add(*others)
        assert [name for name in UNSAFE_OPTIONS if name not in master.options] == []

    with_master(test)


def test_a_body_reader_takes_its_own_bytes_and_no_more():
    buffer, read = ReceiveBuffer(), internals.make_body_reader(None)
    buffer += b"2\r\nok\r\n0\r\n\r\nnext"
    assert (read(buffer).data, type(read(buffer)), bytes(buffer)) == (b"ok", h11.EndOfMessage, b"next")


def test_the_hooks_have_their_usual_names():
    hooks = ("RequestHeadersHook", "RequestHook", "ResponseHeadersHook", "ResponseHook", "ErrorHook")
    names = ["requestheaders", "request", "responseheaders", "response", "error"]
    assert [getattr(internals, hook).name for hook in hooks] == names
