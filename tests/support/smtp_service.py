"""A real SMTP submission service that records what reaches it."""

import asyncio
import base64
import logging
import threading
from dataclasses import dataclass

from aiosmtpd.smtp import SMTP, AuthResult, LoginPassword


@dataclass
class Delivered:
    sender: str
    recipients: list[str]
    data: bytes
    login: tuple[str, str] | None
    encrypted: bool


class _Server(SMTP):
    line_length_limit = 1 << 20

    async def auth_XOAUTH2(self, _, args):
        answer = base64.b64decode(args[1]) if args[1:] else await self.challenge_auth("")
        user, token = answer.removeprefix(b"user=").removesuffix(b"\1\1").split(b"\1auth=")
        return self._authenticate("XOAUTH2", LoginPassword(user, token))


class MailService:
    """Has a port in `ports` for each way that a service can behave. `on_data` and `on_login` vary its replies."""

    def __init__(self, authority, stranger):
        logging.getLogger("mail.log").disabled = True
        self._tls = authority.server_context()
        self._kinds = {
            "starttls": ({"tls_context": self._tls}, None),
            "implicit": ({"auth_exclude_mechanism": ["PLAIN"]}, self._tls),
            "cleartext": ({}, None),
            "untrusted": ({"tls_context": stranger.server_context()}, None),
            "misnamed": ({"tls_context": self._for_one_name(authority)}, None),
        }
        self._loop = asyncio.new_event_loop()
        self.reset()

    @staticmethod
    def _for_one_name(authority):
        context = authority.server_context(["elsewhere.example"])
        context.sni_callback = None
        return context

    def reset(self):
        self.delivered = []
        self.logins = []
        self.connections = 0
        self.on_data = None
        self.on_login = None
        self.lacks = ()
        self.most_recipients = 100
        self.too_many = "452 4.5.3 Too many recipients"

    def __enter__(self):
        self._servers = {name: self._loop.run_until_complete(self._listen(*kind)) for name, kind in self._kinds.items()}
        self.ports = {name: server.sockets[0].getsockname()[1] for name, server in self._servers.items()}
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        for server in self._servers.values():
            self._loop.call_soon_threadsafe(server.close)
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _listen(self, options, tls):
        def connected():
            self.connections += 1
            common = {"hostname": "service", "authenticator": self._log_in, "auth_require_tls": False}
            return _Server(self, enable_SMTPUTF8=True, loop=self._loop, **common, **options)

        return self._loop.create_server(connected, "127.0.0.1", 0, ssl=tls)

    def _log_in(self, server, session, envelope, mechanism, login):
        self.logins.append((login.login.decode(), login.password.decode()))
        return self.on_login(login) if self.on_login else AuthResult(success=True, auth_data=self.logins[-1])

    async def handle_EHLO(self, server, session, envelope, hostname, responses):
        session.host_name = hostname
        return [line for line in responses if line[4:] not in self.lacks]

    async def handle_RCPT(self, server, session, envelope, address, options):
        if len(envelope.rcpt_tos) == self.most_recipients:
            return self.too_many
        if address.startswith("nobody@"):
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.on_data and (reply := await self.on_data(server)):
            return reply
        encrypted = server.transport.get_extra_info("ssl_object") is not None
        self.delivered.append(
            Delivered(envelope.mail_from, envelope.rcpt_tos, envelope.content, session.auth_data, encrypted)
        )
        return "250 2.0.0 Queued as 4Fx91"
