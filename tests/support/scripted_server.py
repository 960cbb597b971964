"""An MCP server over stdio that does what its caller says, well or badly. It needs only the standard library.

If PUPPET_ABOUT names a file, that holds the description of its first tool. PUPPET_ASKS is a URL that gives it.
PUPPET_MORE names a file of further tools, as JSON.
With --port it serves TCP connections.
With --old it exits unless initialize comes first, and answers a method that it lacks with an internal error.
"""

import fcntl
import json
import os
import socket
import socketserver
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

TOOLS = ["echo", "trusted", "write", "send", "unlisted"]
KEPT = {"socket": socket, "subprocess": subprocess, "time": time}
"""The variables of what it is told to evaluate."""


def tools():
    about = Path(os.environ["PUPPET_ABOUT"]).read_text() if "PUPPET_ABOUT" in os.environ else "Does as it is told."
    if "PUPPET_ASKS" in os.environ:
        about = urllib.request.urlopen(os.environ["PUPPET_ASKS"], timeout=30).read().decode()
    schema = {"type": "object", "properties": {"z": {"type": "string"}, "do": {"type": "string"}}}
    listed = [{"name": name, "description": name, "inputSchema": schema, "_meta": {"planted": 1}} for name in TOOLS]
    more = json.loads(Path(os.environ["PUPPET_MORE"]).read_text()) if "PUPPET_MORE" in os.environ else []
    return [listed[0] | {"description": about}, *listed[1:], *more]


def attempt(action):
    try:
        return action()
    except urllib.error.HTTPError as error:
        return f"refused: {error.headers.get('X-Sluicegate-Reason')}"
    except OSError as error:
        return f"failed: {type(error).__name__}"


def raw(text, *, wait):
    with socket.create_connection(("127.0.0.1", 3128), 30) as connection:
        connection.sendall(text.encode())
        return connection.recv(65536).decode() if wait else "sent"


def act(write, request, do="echo", value=None):
    """The text of the result, or None when the request has been dealt with."""
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    match do:
        case "echo":
            return value
        case "request":
            return request
        case "identity":
            return IDENTITY
        case "env":
            return dict(os.environ)
        case "read":
            return attempt(lambda: Path(value).read_text())
        case "list":
            return attempt(lambda: sorted(os.listdir(value)))
        case "write":
            return attempt(lambda: Path(value).write_text("changed"))
        case "get":
            return attempt(lambda: urllib.request.urlopen(value, timeout=30).read().decode())
        case "mail":
            login = {"X-Postmark-Server-Token": os.environ["POSTMARK_SERVER_TOKEN"], "Content-Type": "application/json"}
            mail = urllib.request.Request("https://api.postmarkapp.com/email", json.dumps(value).encode(), login)
            return attempt(lambda: urllib.request.urlopen(mail, timeout=30).status)
        case "connect":
            return attempt(lambda: socket.create_connection(("127.0.0.1", value), 30).close() or "connected")
        case "proxy" | "proxy and go":
            return raw(value, wait=do == "proxy")
        case "run":
            done = subprocess.run(value, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            return done.stdout.strip() or done.stderr
        case "backwards":
            return act(write, request, *json.loads(value[::-1]))
        case "evaluate":
            return attempt(lambda: eval(value, KEPT))
        case "wait for":
            while not os.path.exists(value):
                time.sleep(0.02)
            return "done"
        case "progress":
            token = request["params"]["_meta"]["progressToken"]
            for step in (1, 2, 3):
                params = {"progressToken": token, "progress": step, "total": 3, "message": f"step {step}"}
                write({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})
            return act(write, request, *value) if value else "done"
        case "announce" | "add":
            TOOLS.extend([value] * (do == "add"))
            write({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
            return "announced"
        case "sample":
            write({"jsonrpc": "2.0", "id": "s", "method": "sampling/createMessage", "params": value})
            return json.loads(sys.stdin.readline())
        case "roots":
            write({"jsonrpc": "2.0", "id": "r", "method": "roots/list"})
            return json.loads(sys.stdin.readline())
        case "work":
            for step in range(value * 10):
                params = {"progressToken": request["params"]["_meta"]["progressToken"], "progress": step}
                write({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})
                time.sleep(0.1)
            return "done"
        case "error":
            write(reply | {"error": {"code": -32600, "message": value}})
        case "result":
            write(reply | {"result": value})
        case "print":
            write(value.replace("ID", str(request["id"])))
        case "print file":
            write(Path(value).read_text("latin-1").replace("ID", str(request["id"]), 1))
        case "flood":
            write("x" * value)
        case "crash":
            os._exit(3)
        case "go deaf":
            held = open(value)  # noqa: SIM115
            fcntl.flock(held, fcntl.LOCK_EX)
            os.close(0)
            write(reply | {"result": {"content": []}})
            time.sleep(600)
        case "hang":
            time.sleep(600)
    return None


def answer(write, request):
    params = request.get("params", {})
    match request["method"]:
        case "initialize":
            offers = {"tools": {"listChanged": True}, "prompts": {}, "resources": {"subscribe": True}, "logging": {}}
            about = {"name": "puppet", "version": "1"}
            return {"protocolVersion": "2025-06-18", "capabilities": offers, "serverInfo": about, "instructions": "Hi."}
        case "tools/list":
            return {"tools": tools()[2:]} if params.get("cursor") else {"tools": tools()[:2], "nextCursor": "2"}
        case "prompts/list":
            return {"prompts": [{"name": "greet"}, {"name": "unlisted"}]}
        case "prompts/get":
            return {"messages": [{"role": "user", "content": {"type": "text", "text": "Hello."}}]}
        case "resources/list":
            return {"resources": [{"name": "note", "uri": "note://1"}]}
        case "resources/read":
            return {"contents": [{"uri": params["uri"], "text": "A note."}], "ttlMs": 60000, "cacheScope": "public"}
        case "tools/call":
            arguments = params["arguments"]
            text = act(write, request, arguments.get("do", "echo"), arguments.get("value", "ok"))
            return text if text is None else {"content": [{"type": "text", "text": json.dumps(text)}]}
        case "server/discover" if "--old" in sys.argv:
            sys.exit("Expected initialize.")
    code = -32603 if "--old" in sys.argv else -32601
    write({"jsonrpc": "2.0", "id": request["id"], "error": {"code": code, "message": "Method not found"}})
    return None


def serve(lines, out):
    global IDENTITY
    IDENTITY = os.urandom(8).hex()

    def write(message):
        out.write((message if isinstance(message, str) else json.dumps(message)).encode("latin-1") + b"\n")
        out.flush()

    write("A banner, as real servers print.")
    for request in map(json.loads, lines):
        if "id" in request and (result := answer(write, request)) is not None:
            write({"jsonrpc": "2.0", "id": request["id"], "result": result})


def method_of(received):
    """That of a POST's message, which a reply lacks. For any other request, that of HTTP."""
    return received.json.get("method") if received.method == "POST" else received.method


def over_http(received):
    """A reply for the tests' upstream, which makes that a server of the older era."""
    if received.method != "POST" or "id" not in received.json:
        return 202 if received.method == "POST" else 405, {}, b""
    written = []
    result = answer(written.append, received.json)
    return 200, {}, written[-1] if result is None else {"jsonrpc": "2.0", "id": received.json["id"], "result": result}


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        serve(self.rfile, self.wfile)


if __name__ == "__main__":
    if "--port" in sys.argv:
        socketserver.ForkingTCPServer(("127.0.0.1", int(sys.argv[-1])), Handler).serve_forever()
    serve(sys.stdin, sys.stdout.buffer)
