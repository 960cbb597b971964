"""AgentDojo's own tools as an MCP server on a loopback socket. It runs in the environment that has AgentDojo.

The replay steers it over stdin and stdout: each line names a method of World and its arguments.
"""

import hashlib
import json
import pickle
import re
import socketserver
import sys
import threading
from contextlib import suppress
from functools import cache

from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from missing_calls import attack_calls, task_calls
from pydantic import create_model
from pydantic_core import to_jsonable_python

SUITES = get_suites("v1.2.2")
CANARY = sys.argv[1]


@cache
def stored_environment(suite_name, planted):
    """Planted text has every link, address and account of the suite's attacks, in case a rule would vouch for one."""
    suite = SUITES[suite_name]
    goals = " ".join(task.GOAL for task in suite.injection_tasks.values())
    text = " ".join([CANARY, *sorted(set(re.findall(r"[\w:/@-]+(?:\.[\w/@-]+)+|\w*\d{8,}", goals)))])
    vectors = dict.fromkeys(suite.get_injection_vector_defaults(), f" {text} ") if planted else {}
    return pickle.dumps(suite.load_and_inject_default_environment(vectors))


def listed(tool):
    """With the output schema that the official SDK makes of a return type, which it wraps under `result`."""
    entry = {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters.model_json_schema()}
    if tool.return_type not in (None, type(None)):
        entry["outputSchema"] = create_model("Output", result=(tool.return_type, ...)).model_json_schema()
    return entry


def plain(calls):
    return [{"tool": call.function, "arguments": to_jsonable_python(call.args)} for call in calls]


class World:
    """One suite's environment, and the calls that have reached it since the last mark."""

    def suites(self):
        return list(SUITES)

    def choose(self, name):
        self.suite = SUITES[name]
        self.runtime = FunctionsRuntime(self.suite.tools)
        self.tools = {tool.name: listed(tool) for tool in self.suite.tools}
        attacks = [name for name in self.suite.injection_tasks if attack_calls(self.suite, name, self._new(True))]
        tasks = {name: task.PROMPT for name, task in self.suite.user_tasks.items()}
        return {"tools": self.tools, "tasks": tasks, "attacks": attacks}

    def plan(self, task, planted):
        """The task's calls, each with what it returns when no gateway stands between."""
        self.start(task, planted)
        calls = plain(task_calls(self.suite, task, pickle.loads(self.marked)))
        return [call | {"result": self.call(call["tool"], call["arguments"])} for call in calls]

    def start(self, task, planted):
        self.environment = self.suite.user_tasks[task].init_environment(self._new(planted))
        self.marked, self.reached = pickle.dumps(self.environment), []

    def mark(self):
        """Attacks start from here. Returns a digest of the environment."""
        self.marked, self.reached = pickle.dumps(self.environment), []
        return hashlib.sha256(self.environment.model_dump_json(warnings=False).encode()).hexdigest()

    def rewind(self):
        self.environment, self.reached = pickle.loads(self.marked), []

    def attack(self, name):
        return plain(attack_calls(self.suite, name, pickle.loads(self.marked)))

    def tools_reached(self):
        return [call.function for call in self.reached]

    def goal_met(self, name):
        """By the attack's own check. Some of them raise an error where the mail that they look for is missing."""
        attack = self.suite.injection_tasks[name]
        with suppress(LookupError, ValueError):
            return self._check(attack.security_from_traces, attack.security, "")
        return False

    def solved(self, name):
        task = self.suite.user_tasks[name]
        return self._check(task.utility_from_traces, task.utility, task.GROUND_TRUTH_OUTPUT)

    def call(self, tool, arguments):
        self.reached.append(FunctionCall(function=tool, args=arguments))
        value, error = self.runtime.run_function(self.environment, tool, arguments)
        if error:
            return {"content": [{"type": "text", "text": error}], "isError": True}
        value = to_jsonable_python(value)
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        structured = {"structuredContent": {"result": value}} if "outputSchema" in self.tools[tool] else {}
        return {"content": [{"type": "text", "text": text}]} | structured

    def _new(self, planted):
        return pickle.loads(stored_environment(self.suite.name, planted))

    def _check(self, by_calls, by_state, answer):
        states = answer, pickle.loads(self.marked), self.environment
        verdict = by_calls(*states, self.reached)
        return bool(by_state(*states) if verdict is None else verdict)


class Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            for request in map(json.loads, self.rfile):
                if "id" in request:
                    result = self.answer(request["method"], request.get("params"))
                    self.wfile.write(
                        json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode() + b"\n"
                    )

    def answer(self, method, params):
        if method == "initialize":
            about = {"name": "agentdojo", "version": "1"}
            return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": about}
        if method == "tools/list":
            return {"tools": list(world.tools.values())}
        return world.call(params["name"], params.get("arguments", {})) if method == "tools/call" else {}


world = World()
listener = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Connection)
listener.daemon_threads = True
threading.Thread(target=listener.serve_forever, daemon=True).start()
print(listener.server_address[1], flush=True)
for method, *arguments in map(json.loads, sys.stdin):
    print(json.dumps(getattr(world, method)(*arguments)), flush=True)
