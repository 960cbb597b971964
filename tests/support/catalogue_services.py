"""What the catalogue's servers talk to beside HTTP APIs: real databases, IMAP and SMTP, and a hosted MCP server."""

from contextlib import ExitStack

from sluicegate.policy.load.presets import tool_preset
from tests.support.imap import imap_server
from tests.support.mongodb import mongodb_server
from tests.support.postgres import PostgresServer, psql
from tests.support.smtp_service import MailService

_MAIL = "From: ann@corp.example\nTo: bot@corp.example\nSubject: Invoice\nMessage-ID: <1@corp.example>\n\nPlease pay.\n"


class Services(ExitStack):
    """Starts those that the chosen cases name, with the keys that `serve` is given. `flags` lead their hosts there."""

    def __init__(self, made, authority):
        super().__init__()
        self._made, self._authority = made, authority
        self.flags, self.delivered = [], []

    def __enter__(self):
        starts = {"postgres": self._postgres, "mongodb": self._mongodb, "imap": self._imap, "smtp": self._smtp}
        with ExitStack() as on_failure:
            on_failure.push(self)
            for name in {name for case in self._made.cases.values() for name in case.services}:
                address, port = starts[name]()
                self.flags += ["--connect-to", f"{address}:127.0.0.1:{port}"]
            on_failure.pop_all()
        return self

    def _postgres(self):
        server = self.enter_context(PostgresServer())
        psql(server.url("postgres"), f"CREATE ROLE reader LOGIN PASSWORD '{self._made.keys['POSTGRES_PASSWORD']}'")
        psql(server.url("postgres"), "CREATE DATABASE app")
        psql(server.url("app"), "CREATE TABLE notes AS SELECT 'Buy paper' AS body; GRANT SELECT ON notes TO reader")
        return "db.corp.example:5432", server.port

    def _mongodb(self):
        password = self._made.keys["MONGODB_MDB_MCP_CONNECTION_STRING_PASSWORD"]
        return "mongo.corp.example:27017", self.enter_context(mongodb_server("reader", password))

    def _imap(self):
        tls, password = self._authority.issue(["imap.corp.example"]), self._made.keys["MCP_EMAIL_SERVER_PASSWORD"]
        return "imap.corp.example:993", self.enter_context(imap_server(tls, "bot@corp.example", password, [_MAIL]))

    def _smtp(self):
        service = self.enter_context(MailService(self._authority, self._authority))
        self.delivered = service.delivered
        return "smtp.corp.example:465", service.ports["implicit"]


def hosted_server(preset):
    """A reply for the upstream. Each tool answers with its name, and with the account that a header names."""
    schema = {"type": "object", "properties": {"stripe_api_operation_id": {"type": "string"}}}

    def reply(received):
        if received.method != "POST" or "id" not in (request := received.json):
            return 202 if received.method == "POST" else 405, {}, b""
        text = f"{request.get('params', {}).get('name')} for {received.headers['Stripe-Account']}"
        result = {
            "initialize": {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": preset, "version": "1"},
            },
            "tools/list": {"tools": [{"name": name, "inputSchema": schema} for name in tool_preset(preset).tools]},
            "tools/call": {"content": [{"type": "text", "text": text}]},
        }.get(request["method"])
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
        return 200, {}, {"jsonrpc": "2.0", "id": request["id"], **outcome}

    return reply
