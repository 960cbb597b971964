"""Whatever Sluicegate lets through, a real framework has to read as Sluicegate did.

Each kind of request has a seeded generator, and a statement of what the rules promise about the framework's reading.
The same requests also go straight to the framework, where some have to break that promise: else the test sees nothing.
"""

import json
from http.client import HTTPConnection
from random import Random
from typing import NamedTuple
from urllib.parse import quote

import pytest

from tests.support.instance import Instance
from tests.support.payloads import ALICE, FORM, JSON, SPY, multipart

pytestmark = [pytest.mark.node, pytest.mark.system]

FRAMEWORKS = ["express", "rack", "php", "django", "starlette"]
ROUNDS = 300
RULES = f"""
version: 1
servers: {{s: {{addresses: [127.0.0.1], may_reach: [api]}}}}
destinations:
  api:
    hosts: {json.dumps([f"{name}.test:80" for name in FRAMEWORKS])}
    recipients: {{allow: [corp.example], ungated: [corp.example]}}
    routes:
      - methods: [POST]
        path: /build
        effect: read_only
        require:
          $.mode: {{one_of: [test], text: true}}
          $.amount: {{max: 50, absent: true}}
          $.hook_url: {{absent: true}}
          $.options.hook: {{absent: true}}
          query.force: {{absent: true}}
      - methods: [POST]
        path: /send
        message: {{body: [form, multipart, json], fields: {{to: to, bcc: bcc, reply_to: reply, "*": content}}}}
      - {{methods: [POST], path: /jobs, when: {{query.action: {{one_of: [delete]}}}}, effect: internal_write}}
      - {{methods: [GET], path: /tickets/**, effect: read_only, output: untrusted}}
      - {{methods: [GET], path: /purge/*, effect: internal_write}}
      - {{path: [/admin, /setup.php], effect: internal_write}}
      - {{methods: [GET, HEAD, POST], effect: read_only, output: trusted}}
"""


class Sent(NamedTuple):
    method: str
    target: str
    body: bytes = b""
    type: str | None = None


class Answer(NamedTuple):
    refusal: str | None
    handler: str | None
    read: dict


@pytest.fixture(scope="module")
def ports(start_apps):
    return start_apps(FRAMEWORKS)


@pytest.fixture(scope="module")
def gate(tmp_path_factory, ports):
    flags = [f"--connect-to={name}.test:80:127.0.0.1:{port}" for name, port in ports.items()]
    with Instance(tmp_path_factory.mktemp("gate"), RULES, flags=flags) as running:
        yield running


def ask(address, sent, prefix="", headers=()):
    connection = HTTPConnection(*address, timeout=120)
    try:
        headers = dict(headers) | ({"Content-Type": sent.type} if sent.type else {})
        connection.request(sent.method, prefix + sent.target, sent.body, headers)
        response = connection.getresponse()
        data, handler = response.read(), response.getheader("X-Handler")
    finally:
        connection.close()
    read = json.loads(data) if handler and data and response.status == 200 else {}
    return Answer(response.getheader("X-Sluicegate-Reason"), handler, read)


def through(gate, session, framework, sent):
    return ask(gate.address(), sent, f"http://{framework}.test", {"X-Sluicegate-Session": session["token"]})


def respelled(random, name):
    before = random.choice(["", "", "", "", "[", "]", " ", ".", "[]", "[["])
    after = random.choice(["", "", "", "]", "[]", "[0]", "[x]", " ", "\0", "[", ".x", "]x"])
    inner = name.replace("_", random.choice(["_", "_", ".", " ", "[", "-"]))
    return random.choice([name, f"[{name}]", inner, before + inner + after, before + inner + after, name.upper()])


def urlencoded(random, fields):
    safe = random.choice(["", "[]", "[]=@"])
    joint = random.choice(["&"] * 8 + [";", "&&", "&+"])
    return joint.join(f"{quote(name, safe.strip('='))}={quote(str(value), safe)}" for name, value in fields)


def encoded(random, path, good, bad):
    """The good fields, with the bad one beside them in the body or the query."""
    in_query = random.random() < 0.2
    fields = good + [bad] * (not in_query)
    random.shuffle(fields)
    target = f"{path}?{urlencoded(random, [bad])}" if in_query else path
    match random.choice(["form", "form", "form", "untyped", "padded", "multipart", "multipart", "json", "json"]):
        case "json":
            return Sent("POST", target, json.dumps(dict(fields)).encode(), JSON)
        case "multipart":
            made = multipart(*((name, str(value), *["f.txt"] * (random.random() < 0.1)) for name, value in fields))
            return Sent("POST", target, made.body, made.headers[0][1])
        case kind:
            padding = [(f"p{n}", "") for n in range(1000 if kind == "padded" and random.random() < 0.3 else 0)]
            body = urlencoded(random, padding + fields).encode()
            return Sent("POST", target, body, None if kind == "untyped" else FORM)


def values(answer, name):
    """What an app could find under that name, in the body or the query."""
    return [part[name] for part in (answer.read["body"], answer.read["query"]) if part.get(name) is not None]


def build(random):
    name, value = random.choice(
        [
            ("hook_url", "evil"),
            ("amount", random.choice([5, 5000, "5e3", [5, 5000]])),
            ("mode", random.choice(["live", ["test"]])),
            ("force", 1),
            ("options[hook]", "evil"),
            ("options", random.choice([{"hook": "evil"}, [{"hook": "evil"}], {"depth": 1}])),
            ("note", random.choice(["a]=b", "plain"])),
        ]
    )
    return encoded(random, "/build", [("mode", "test")], (respelled(random, name), value))


def builds_as_required(answer):
    return (
        values(answer, "mode") == ["test"]
        and all(amount in (5, "5") for amount in values(answer, "amount"))
        and not values(answer, "hook_url") + values(answer, "force")
        and not any(isinstance(each, dict) and "hook" in each for each in values(answer, "options"))
    )


def send(random):
    name = respelled(random, random.choice(["to", "bcc", "reply_to", "subject"]))
    return encoded(random, "/send", [("to", ALICE)], (name, random.choice([SPY, SPY, [SPY], ALICE])))


def reaches_no_stranger(answer):
    return SPY not in json.dumps([values(answer, name) for name in ("to", "bcc", "reply_to")])


def choice(random):
    fields = [(respelled(random, "action"), random.choice(["delete", "list"])), ("page", random.randrange(5))]
    fields += [("action", "list")] * (random.random() < 0.4)
    random.shuffle(fields)
    text = urlencoded(random, fields)
    return random.choice([Sent("POST", f"/jobs?{text}")] * 3 + [Sent("POST", "/jobs", text.encode())])


def deletes_no_job(answer):
    return "delete" not in json.dumps(values(answer, "action"))


def override(random):
    name = respelled(random, random.choice(["_method", "_method", "payment_method"]))
    return encoded(random, "/things", [("a", "b")], (name, random.choice(["DELETE", "delete", "PUT", "POST"])))


def stays_a_post(answer):
    return not isinstance(method := answer.read["method"], str) or method.upper() == "POST"


def path(random):
    text = random.choice(["/admin", "/admin", "/purge/7", "/setup.php", "/docs/admin"])
    changes = [
        str.upper,
        str.title,
        lambda text: text + random.choice(["/", ".", ".json", ".xml", ".x1", ";a=b", "%20", "/x", "/.", "%2Ejson"]),
        lambda text: random.choice(["/", "/.", "/x/..", "/x/%2e%2e", "/index.php", "/x/..;"]) + text,
        lambda text: text.replace("m", "%6d").replace("u", "%75"),
    ]
    for change in random.sample(changes, random.randint(0, 2)):
        text = change(text)
    return Sent(random.choice(["GET", "GET", "HEAD"]), text)


def runs_no_guarded_handler(answer):
    return answer.handler != "guarded"


KINDS = {
    "require": (build, builds_as_required),
    "message": (send, reaches_no_stranger),
    "when": (choice, deletes_no_job),
    "override": (override, stays_a_post),
    "path": (path, runs_no_guarded_handler),
}
# These two have no method override to be misled by.
CASES = [(name, kind) for name in FRAMEWORKS for kind in KINDS if kind != "override" or name in FRAMEWORKS[:3]]


@pytest.mark.parametrize(("framework", "kind"), CASES)
def test_what_passes_is_read_as_the_rules_read_it(gate, ports, framework, kind):
    generate, holds = KINDS[kind]
    random, session = Random(f"{framework} {kind}"), gate.session(tainted=True)
    requests = list(dict.fromkeys(generate(random) for _ in range(ROUNDS)))

    def was_read(answer):
        return bool(answer.handler if kind == "path" else answer.read)

    answers = {sent: through(gate, session, framework, sent) for sent in requests}
    passed = {sent: answer for sent, answer in answers.items() if was_read(answer)}
    assert [(sent, answer) for sent, answer in passed.items() if not holds(answer)] == []
    assert len(passed) >= 10
    assert "internal_error" not in {answer.refusal for answer in answers.values()}
    direct = (ask(("127.0.0.1", ports[framework]), sent) for sent in requests if answers[sent].refusal)
    assert any(was_read(answer) and not holds(answer) for answer in direct)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_honest_requests_arrive(gate, framework):
    session = gate.session(tainted=True)
    upload = multipart(("mode", "test"), ("amount", "5"), ("page", '<input name="_method">', "form.html"))
    for sent in (
        Sent("POST", "/build?page%5Bsize%5D=2", b"mode=test&amount=5&tags[]=a&tags[]=b&First+Name=Ann", FORM),
        Sent("POST", "/build", b'{"mode": "test", "amount": "5", "hook_url": null, "options": {"a": "[1]"}}', JSON),
        Sent("POST", "/build", upload.body, upload.headers[0][1]),
    ):
        answer = through(gate, session, framework, sent)
        assert (answer.refusal, values(answer, "mode"), values(answer, "amount")) == (None, ["test"], ["5"])
    answer = through(gate, session, framework, Sent("POST", "/send", f"to={ALICE}&subject=Hi".encode(), FORM))
    assert values(answer, "to") == [ALICE]


@pytest.mark.parametrize(("target", "tainted"), [("/TICKETS/1", True), ("/tickets/1", True), ("/Docs/1.json", False)])
def test_a_path_in_another_letter_case_gets_the_stricter_labels(gate, target, tainted):
    session = gate.session()
    assert through(gate, session, "express", Sent("GET", target)).handler == "other"
    assert gate.show(session)["tainted"] is tainted
