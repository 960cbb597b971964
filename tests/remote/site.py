"""An instance that serves TLS with a company's certificate, and commands that run in the test's own process."""

import json
from contextlib import ExitStack

from click.testing import CliRunner

from sluicegate.certificates import Authority
from sluicegate.cli import main
from sluicegate.files import write_whole
from sluicegate.settings import StateFolder
from tests.support.agents import PUPPET, PUPPET_TOOLS, PYTHON, gateway
from tests.support.instance import free_port
from tests.support.mail_rules import ENV, RULES
from tests.support.upstream import Upstream

_MORE = f"""\
sessions: {{when_gated: ask}}
host_tools:
  Bash: {{effect: external_egress, output: trusted, private: false, when_gated: deny}}
servers:
  puppet: {{mcp: {{command: [{PYTHON}, {PUPPET}], share: [{PUPPET}], log_input: true, tools: {PUPPET_TOOLS}}}}}
"""


def run(*arguments, code=0, token=None, **options):
    env = {"SLUICEGATE_TOKEN": token} if token else {}
    result = CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False, **options)
    assert result.exit_code == code, result.output
    return result


def printed(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


class Site(ExitStack):
    def __init__(self, folder):
        super().__init__()
        company = StateFolder(folder / "company")
        self._authority, self.ca, self.certificate = Authority(company), company.public_ca, folder / "tls.pem"
        self.renew()
        self.upstream = self.enter_context(Upstream(folder))
        flags = ["--tls-cert", self.certificate, "--admin", f"127.0.0.1:{free_port()}"]
        rules = RULES.replace("servers:\n", _MORE)
        self.gate = self.enter_context(gateway(folder, rules, flags=flags, upstream=self.upstream, env=ENV))
        self.here = ["--state", self.gate.state.path]
        self.tokens = {
            role: run("token", "new", f"the-{role}", "--role", role, *self.here).stdout.strip()
            for role in ("viewer", "approver", "host", "admin")
        }

    def renew(self):
        """It is for a name, and not for the address at which the instance listens."""
        write_whole(self.certificate, self._authority.issue(["localhost"]))

    def url(self, listener="admin"):
        return f"https://localhost:{self.gate.address(listener)[1]}"
