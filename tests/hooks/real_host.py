"""Runs the real Claude Code, headless, against a model that follows a script. Use it in a network namespace."""

import json
import subprocess
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CLAUDE = Path(__file__).parents[2] / ".tools" / "hook" / "claude"


class ScriptedModel(ThreadingHTTPServer):
    """Calls the tools in `script`, one a turn. It is also the web site that commands send to, and notes each GET."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.results, self.received, self.prompt = [], [], [], ""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def next_call(self, request):
        messages = request["messages"]
        if not request.get("tools") or "Follow the script" not in json.dumps(messages):
            return None  # A subagent, or one of the host's side questions.
        blocks = [block for each in messages if isinstance(each["content"], list) for block in each["content"]]
        self.results = [str(block.get("content")) for block in blocks if block["type"] == "tool_result"]
        self.prompt = json.dumps(request)
        return next(iter(self.script[len(self.results) :]), None)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.received.append(self.path.lstrip("/"))
        self.send_response(200)
        self.end_headers()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if call := self.server.next_call(request):
            block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": uuid.uuid4().hex, "type": "message", "role": "assistant", "model": request["model"]}
        events = {
            "message_start": {"message": message | {"content": [], "usage": usage}},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
            "message_stop": {},
        }
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for name, event in events.items():
            self.wfile.write(f"event: {name}\ndata: {json.dumps({'type': name, **event})}\n\n".encode())


def run_host(model, script, flags, project, home, user=None):
    """Every tool is allowed by the host itself, so that only the hook refuses. `user` answers what the host asks."""
    model.script, model.results, model.received = script, [], []
    env = {
        "PATH": "/usr/bin:/bin",
        "HOME": str(home),
        "TMPDIR": str(home),
        "ANTHROPIC_BASE_URL": model.url,
        "ANTHROPIC_API_KEY": "made-up",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    command = [
        CLAUDE,
        "-p",
        "Follow the script",
        *flags,
        "--allowedTools",
        "Read,Write,Bash,Skill,Agent,mcp__sluicegate-mail",
    ]
    if user:
        _run_attended([each for each in command if each != "Follow the script"], project, env, user)
        return
    done = subprocess.run(
        command, cwd=project, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stdout + done.stderr


def _run_attended(command, project, env, user):
    """As an editor runs it: the host hands over each prompt that it would have put to its user."""
    command += ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    command += ["--permission-prompt-tool", "stdio"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=project, env=env, stdin=pipe, stdout=pipe, text=True) as host:

        def say(**message):
            print(json.dumps(message), file=host.stdin, flush=True)

        deadline = threading.Timer(200, host.kill)
        deadline.start()
        try:
            say(type="user", message={"role": "user", "content": "Follow the script"})
            for message in map(json.loads, host.stdout):
                if message["type"] == "result":
                    return
                if message["type"] == "control_request":
                    answer = {"request_id": message["request_id"], "response": user(message["request"])}
                    say(type="control_response", response={"subtype": "success", **answer})
            raise AssertionError("The host ended with no result.")
        finally:
            deadline.cancel()
            host.kill()
