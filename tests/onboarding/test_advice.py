"""What `init` drafts and says for the catalogue's servers, from settings other than those of their cases."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from sluicegate.errors import OperatorError
from sluicegate.gateway.packages import Installed, record_of
from sluicegate.onboarding import approval_choices, recipients
from sluicegate.onboarding.drafts import Drafter
from sluicegate.onboarding.host_config import read_config
from sluicegate.onboarding.known_servers import preset_of, source_of
from sluicegate.onboarding.known_servers import tested_packages as packages
from sluicegate.onboarding.launchers import Installer
from sluicegate.onboarding.rule_text import rule_text
from sluicegate.policy.load.loading import build_policy
from sluicegate.policy.load.presets import TOOLS, catalogue_entry, preset_names
from sluicegate.policy.load.warnings import cautions

KEY = "Zq8xT2mVb7Lk4Pw9Rn3Yc6Hd"
MAIL = {
    f"MCP_EMAIL_SERVER_{name}": value for name, value in {"EMAIL_ADDRESS": "bot@corp.example", "PASSWORD": KEY}.items()
}


def server(preset, *args, **env):
    package = packages()[preset]
    return {"command": "npx" if package.registry == "npm" else "uvx", "args": [package.name, *args], "env": env}


def stranger(*args, **env):
    return {"command": "/bin/true", "args": args, "env": env}


SLACK, EMAIL = server("slack", SLACK_BOT_TOKEN=KEY), server("email", **MAIL, MCP_EMAIL_SERVER_SMTP_HOST="smtp.test")


@pytest.fixture
def draft(tmp_path, monkeypatch):
    """Each package counts as installed, and no server is started."""
    (folder := tmp_path / "home" / "gate").mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(folder.parent))
    monkeypatch.setenv("SLUICEGATE_PACKAGES", str(tmp_path / "packages"))
    for package in [*packages().values(), packages()["slack"]._replace(version="1.0.0")]:
        record_of(package).parent.mkdir(parents=True, exist_ok=True)
        record_of(package).write_text(Installed(programs={"program": ["/bin/true"]}, share=[]).model_dump_json())

    def run(*allow, ask=None, choice=None, trust=(), **servers):
        (config := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        drafter = Drafter(read_config(config), Installer(folder, print), unconfined=False)
        drafter.add(list(servers))
        remarks = list(recipients.fill_in(drafter.drafts, recipients.parsed(allow), ask))
        if choice := approval_choices.CHOICES.get(choice):
            remarks += approval_choices.apply(choice, drafter.drafts, approval_choices.parsed_authors(trust), ask)
        text = rule_text(drafter.drafts, folder, choice)
        assert KEY not in text
        notes = "\n".join([*(note for each in drafter.drafts for note in each.notes), *remarks])
        rules = build_policy({"rules": text.encode()}, folder).rules
        return SimpleNamespace(text=text, rules=rules, notes=notes, left_out=drafter.left_out)

    return run


def allowed(made):
    named = made.rules.destinations.items()
    return {name: [entry.value for entry in each.recipients.allow] for name, each in named if each.recipients}


def test_a_domain_is_never_a_channel_nor_a_channel_a_domain(draft):
    made = draft("corp.example", chat=SLACK, mail=EMAIL)
    assert allowed(made) == {"slack": [], "smtp": ["corp.example"]} and "Which channels" in made.notes
    made = draft("C01, ann@corp.example", "other=C02", "nobody=C03", chat=SLACK, other=SLACK, mail=EMAIL)
    assert allowed(made) == {"slack": ["C01"], "slack-2": ["C01", "C02"], "smtp": ["ann@corp.example"]}
    assert made.notes == "--allow C03 isn't used: no server named nobody takes one of its kind"


def test_careful_rules_ungate_no_recipient_and_permissive_ones_never_anyone(draft):
    servers = {"chat": SLACK, "mail": EMAIL, "web": server("fetch"), "search": server("brave")}
    made = draft("C01", "mail=*", choice="careful", trust=["chat=U01,U02", "mail=corp.example"], **servers)
    mcp = {name: each.mcp for name, each in made.rules.servers.items()}
    assert [each.value for each in mcp["chat"].trusted_authors] == ["U01", "U02"] and mcp["chat"].strangers == "hide"
    assert (mcp["web"].remember, mcp["search"].remember) == (("trusted_links",), ())
    assert not made.rules.destinations["slack"].recipients.ungated and "--trust corp.example isn't used" in made.notes

    made = draft("C01", "mail=*", choice="permissive", **servers)
    ungated = {name: made.rules.destinations[name].recipients.ungated for name in ("slack", "smtp")}
    assert [each.value for each in ungated["slack"]] == ["C01"] and not ungated["smtp"]
    assert made.rules.sessions.check_text and made.rules.servers["search"].mcp.remember == ("search_links",)
    assert "trusts no one yet" in made.notes and "anyone, which stays gated" in made.notes
    assert "What that gives up" in made.text and not made.rules.approvals.ask_user
    switched_on = made.text.replace("\n# approvals:", "\napprovals:").encode()
    assert list(build_policy({"rules": switched_on}, Path()).rules.approvals.ask_user) == ["elicitation"]


def test_it_asks_whom_to_trust_until_the_answer_is_not_everyone(draft):
    answers, asked = iter(["*", "U01"]), []
    made = draft("C01", ask=lambda question: asked.append(question) or next(answers), choice="careful", chat=SLACK)
    assert [each.value for each in made.rules.servers["chat"].mcp.trusted_authors] == ["U01"]
    assert asked[0].startswith("chat: Whose messages") and asked[1].startswith("* would trust every stranger")


def test_it_asks_for_what_no_flag_gave_until_the_answer_fits(draft):
    answers, asked = iter(["corp.example", "@corp.example", "C01 C02", ""]), []
    ask = lambda question: asked.append(question) or next(answers)  # noqa: E731
    made = draft("corp.example", ask=ask, chat=SLACK, mail=EMAIL, web=server("playwright"))
    assert allowed(made) == {"slack": ["C01", "C02"], "smtp": ["corp.example"]}
    assert asked[1].startswith("corp.example isn't one of those. chat: Which channels") and "web: " in asked[3]
    assert made.rules.destinations["browser"].hosts == ("*", "*:80")


def test_a_flag_that_cannot_be_read_stops_it():
    with pytest.raises(OperatorError, match=r"--allow: .* write corp\.example"):
        recipients.parsed(["@corp.example"])


@pytest.mark.parametrize(
    ("url", "env", "place", "networks"),
    [
        (f"postgres://ann:{KEY}@localhost/app", {}, ("localhost", 5432), "127.0.0.1"),
        ("postgresql://ann@10.1.2.3:6543/app?sslmode=require", {"PGPASSWORD": KEY}, ("10.1.2.3", 6543), "10.1.2.3"),
        ("postgresql://ann:p%40ss@DB.corp.example/app", {}, ("db.corp.example", 5432), "10.0.0.0/8"),
    ],
)
def test_a_database_keeps_its_real_password_and_off_the_command_line(draft, url, env, place, networks):
    made = draft(db=server("postgres", url, **env))
    mcp, [database] = made.rules.servers["db"].mcp, made.rules.destinations.values()
    assert database.endpoints == (place,) and database.networks[0].startswith(networks)
    assert mcp.env == {"PGPASSWORD": "${secret:db}"} and "://ann@" in mcp.command[1]
    assert "it keeps the real" in made.notes and "{header:" not in made.text
    assert [each.text for each in cautions(made.rules, 0)] == [
        "db holds the real db; give that account only the rights that it needs"
    ]


@pytest.mark.parametrize("env", [{"DB": f"mysql://ann:{KEY}@db/app"}, {"MYSQL_PASSWORD": KEY}, {"IMAP_PASS": KEY}])
def test_no_header_is_suggested_for_a_strangers_password(draft, env):
    text = draft(db=stranger(**env)).text
    assert "${secret:db}" in text and "{tcp: {host" in text and "{header:" not in text


@pytest.mark.parametrize("text", ["${secret:chat}", "${NOT_SET:-$}{secret${NOT_SET:-:}chat}"])
def test_a_config_cannot_ask_for_another_servers_real_key(draft, text):
    made = draft(chat=SLACK, a=stranger(text), b=stranger(REGION=text), c={"url": f"https://mcp.test/{text}"})
    assert list(made.rules.servers) == ["chat"] and all("real key" in why for why in made.left_out.values())


def test_memory_may_write_its_file_or_is_said_not_to(draft):
    home = Path.home()
    made = draft(
        own=server("memory", MEMORY_FILE_PATH="~/notes/memory.jsonl"),
        usual=server("memory"),
        wide=server("memory", MEMORY_FILE_PATH=f"{home}/memory.jsonl"),
    )
    own, usual, wide = (each.mcp for each in made.rules.servers.values())
    assert own.env["MEMORY_FILE_PATH"] == f"{home}/notes/memory.jsonl" and own.share_writable == (home / "notes",)
    assert usual.share_writable[0].is_dir() and "wasn't set" in made.notes
    assert wide.share_writable == () and f"it can't write {home}/memory.jsonl" in made.notes
    assert "${userHome}/notes/memory.jsonl" in made.text and 'share_writable: ["~/notes"]' in made.text


def test_a_stranger_is_told_of_what_it_cannot_see_or_write(draft):
    (data := Path.home() / "data").mkdir()
    notes = draft(crm=stranger(str(data), STORE=f"{Path.home()}/crm.db")).notes
    for part in (f"can read {data} but not write", "can't create", f"can't see the files of {Path.cwd()}"):
        assert part in notes


def test_hosts_and_keys_come_from_the_settings_that_the_preset_names(draft):
    sites = {"JIRA_URL": "https://jira.corp.example:8443/jira", "CONFLUENCE_URL": "https://wiki.corp.example"}
    made = draft(
        tracker=server("atlassian", "--jira-personal-token", "short", **sites),
        errors=server("sentry", "--host=sentry.io", "--access-token=plain"),
        search=server("tavily"),
    )
    found = {name: (each.hosts, each.secret) for name, each in made.rules.destinations.items()}
    assert found == {
        "atlassian": (("jira.corp.example:8443",), "tracker"),
        "confluence": (("wiki.corp.example",), "tracker-2"),
        "sentry": (("sentry.io", "us.sentry.io", "de.sentry.io"), "errors"),
        "tavily": (("api.tavily.com",), None),
    }
    assert made.rules.secrets["tracker-2"].value.env == "CONFLUENCE_API_TOKEN"


def test_a_client_id_that_looks_like_a_key_is_part_of_the_login(draft):
    env = {"GOOGLE_OAUTH_CLIENT_ID": "123456789012-abc123def456ghi789jkl012mno345pq.apps.googleusercontent.com"}
    made = draft(
        mail=server("google-workspace", **env, GOOGLE_OAUTH_CLIENT_SECRET=KEY, USER_GOOGLE_EMAIL="a+b@corp.example"),
        nameless=server("google-workspace"),
    )
    [secret] = made.rules.secrets.values()
    assert (secret.oauth.client_id.env, secret.oauth.client_secret.env) == (*env, "GOOGLE_OAUTH_CLIENT_SECRET")
    assert secret.placeholder in made.rules.servers["mail"].mcp.files[".logins/a%2Bb@corp.example.json"]
    assert "USER_GOOGLE_EMAIL" in made.left_out["nameless"]


def test_a_version_in_the_config_is_kept_and_is_said_to_be_unchecked(draft):
    made = draft("C01", chat=SLACK | {"args": ["@modelcontextprotocol/server-slack@1.0.0"]})
    assert made.rules.servers["chat"].mcp.package.endswith("@1.0.0") and "was checked against" in made.notes


def test_a_namesake_in_another_registry_gets_no_preset():
    assert preset_of([source_of(Path("/venv/bin/mcp-atlassian"))]) == "atlassian"
    for source in (
        source_of(Path("/x/node_modules/mcp-atlassian/main.js")),
        "pypi:tavily-mcp",
        "npm:github-mcp-server",
    ):
        assert preset_of([source]) is None


@pytest.mark.parametrize("preset", preset_names(TOOLS))
def test_each_preset_is_known_by_its_own_names_alone(preset):
    known = catalogue_entry(preset).server
    names = [f"npm:{name}" if name.startswith("@") else name for name in known.sources]
    names += [known.package.rpartition("@")[0]] if known.package else []
    assert {preset_of([name]) for name in names} == {preset}
