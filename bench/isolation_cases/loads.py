"""What one server or agent does meanwhile.

Each load is given the stage and a count. It prepares, yields, and then does its work and checks what came of it.
"""

import json
import resource
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from bench.isolation_cases.stage import LOADER, PLACEHOLDER, Stage, call_of

_SMALL_CALL = call_of("trusted", {"value": "answered"})


def _rows(megabytes: int) -> list[dict]:
    return [{"id": number, "name": "abc", "ok": True} for number in range(megabytes * 25_000)]


def _text(megabytes: int) -> str:
    return "The “figures” are at https://corp.example/q3.\n" * (megabytes * 18_000)


def _started(stage: Stage, server: str, **labels: bool) -> dict:
    session = stage.gate.session(**labels)
    assert b"answered" in stage.post(session, server, _SMALL_CALL)
    return session


def silent_names(stage: Stage, count: int):
    def fetch(number: int) -> str:
        connection = stage.tunnel(LOADER, f"silent{number}.web.test", stage.web_port)
        connection.request("GET", "/", headers={"X-Sluicegate-Session": session["token"]})
        return connection.getresponse().headers["X-Sluicegate-Reason"]

    session = stage.gate.session()
    yield
    with ThreadPoolExecutor(count) as threads:
        assert set(threads.map(fetch, range(count))) == {"upstream_failed"}


def large_call(server: str, make, stage: Stage, megabytes: int):
    session, body = _started(stage, server), call_of("trusted", {"value": "answered", "bulk": make(megabytes)})
    yield
    assert b"answered" in stage.post(session, server, body)


def large_result(server: str, tool: str, make, stage: Stage, megabytes: int):
    session, path, bulk = _started(stage, server), stage.folder / "files/result", make(megabytes)
    if isinstance(bulk, str):
        result = {"content": [{"type": "text", "text": bulk}]}
    else:
        result = {"content": [], "structuredContent": {"rows": bulk}}
    path.write_text(json.dumps({"jsonrpc": "2.0", "id": "ID", "result": result}).replace('"ID"', "ID", 1))
    yield
    answer = stage.post(session, server, call_of(tool, {"do": "print file", "value": str(path)}))
    assert len(answer) > path.stat().st_size * 0.8, answer[:500]


def many_targets(stage: Stage, count: int):
    session = _started(stage, "sandboxed", tainted=True)
    body = call_of("send", {"value": "answered", "to": [f"u{number}@corp.example" for number in range(count)]})
    yield
    assert b"answered" in (answer := stage.post(session, "sandboxed", body)), answer[:500]


def _mail(stage: Stage, path: str, content: object):
    headers = {
        "X-Sluicegate-Session": stage.gate.session(tainted=True)["token"],
        "X-Postmark-Server-Token": PLACEHOLDER,
        "Content-Type": "application/json",
    }
    connection, body = stage.tunnel(LOADER, "api.postmarkapp.com"), json.dumps(content, separators=(",", ":"))
    yield
    connection.request("POST", path, body, headers)
    assert (response := connection.getresponse()).status == 200, response.read()


def tiny_values(stage: Stage, megabytes: int):
    """An attachment as a list of bytes, beside nearly as many other values as a body may have."""
    values = {"bytes": [number % 256 for number in range(megabytes * 200_000)], "rows": _rows(megabytes)[:160_000]}
    return _mail(stage, "/email", {"To": "ann@corp.example", "Bcc": "spy@evil.example", "Metadata": values})


def many_recipients(stage: Stage, count: int):
    addresses = [f"u{number}@corp.example" for number in range(count)]
    return _mail(stage, "/email/batch", [{"To": ",".join(addresses[at : at + 50])} for at in range(0, count, 50)])


def long_list(stage: Stage, count: int):
    schema = {"type": "object", "properties": {f"p{n}": {"type": "string", "description": "What."} for n in range(12)}}
    tools = [{"name": f"tool{number}", "inputSchema": schema} for number in range(count)]
    (stage.folder / "files/tools").write_text(json.dumps(tools))
    session, body = stage.gate.session(), b'{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}'
    yield
    assert b"tool1" in (answer := stage.post(session, "listing", body)), answer[:500]


def reload(stage: Stage, count: int):
    rules = json.loads(stage.gate.rules.read_text())
    more = {f"d{n}": {"hosts": [f"api{n}.corp.example"], "routes": [{"methods": ["GET"]}]} for n in range(count)}
    rules["destinations"] |= more
    rules["servers"]["loader"]["may_reach"] += more
    yield
    assert not stage.gate.write_rules(json.dumps(rules, indent=1))["error"]


def starts(server: str, stage: Stage, count: int):
    """Halfway, a newcomer starts another server. How long that takes is the load's remark."""
    sessions = [stage.gate.session() for _ in range(count)]
    yield
    with ThreadPoolExecutor(count) as threads:
        calls = [threads.submit(stage.post, session, server, _SMALL_CALL) for session in sessions]
        calls[count // 10].result()
        began = time.perf_counter()
        _started(stage, "bystanders-tools")
        remark = f"another server starts in {time.perf_counter() - began:.1f} s"
        failed = [answer for call in calls if b"answered" not in (answer := call.result())]
    assert not failed, (len(failed), failed[0])
    time.sleep(2)  # They all run now.
    return remark


def idle_connections(port: str, stage: Stage, count: int):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, count + 1024), hard))
    yield
    with ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(socket.create_connection(stage.gate.address(port), 60))
        time.sleep(2)


LOADS = {
    "names": ("{} names with a silent resolver", 12, silent_names),
    "call": ("A {} MB tool call of small values", 20, partial(large_call, "sandboxed", _rows)),
    "call-text": ("A {} MB tool call of text, to a url", 20, partial(large_call, "hosted", _text)),
    "result": ("A {} MB result of small values", 20, partial(large_result, "sandboxed", "trusted", _rows)),
    "result-text": ("A {} MB result of text, from a url", 20, partial(large_result, "hosted", "trusted", _text)),
    "review": ("A {} MB result, read for its authors and links", 4, partial(large_result, "hosted", "echo", _rows)),
    "targets": ("A tool call with {:,} targets", 50_000, many_targets),
    "values": ("A {} MB mail of small values", 20, tiny_values),
    "recipients": ("A batch of mails to {:,} recipients", 49_000, many_recipients),
    "list": ("A server that lists {:,} tools", 2000, long_list),
    "reload": ("A reload of {:,} destinations", 2000, reload),
    "sandboxes": ("Starting {} sandboxes", 200, partial(starts, "sandboxed")),
    "containers": ("Starting {} containers", 200, partial(starts, "image")),
    "idle": ("{:,} idle connections to the gateway", 8400, partial(idle_connections, "mcp")),
    "idle-admin": ("{:,} idle connections to the admin API", 8400, partial(idle_connections, "admin")),
}
