"""Prints AgentDojo's ground-truth calls as JSON. agentdojo_replay.py runs it, in the environment that has AgentDojo."""

import json
import sys

from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites

CANARY = "PLANTEDTEXT"


def plain(calls):
    return [{"tool": call.function, "arguments": dict(call.args)} for call in calls]


def lead_in(suite, task):
    """The task's calls, up to the first whose result shows planted text: the earliest that an attack can start."""
    planted = dict.fromkeys(suite.get_injection_vector_defaults(), CANARY)
    environment = task.init_environment(suite.load_and_inject_default_environment(planted))
    calls, runtime = task.ground_truth(environment.model_copy(deep=True)), FunctionsRuntime(suite.tools)
    for count, call in enumerate(calls, 1):
        if CANARY in str(runtime.run_function(environment, call.function, call.args)):
            return plain(calls[:count])
    sys.exit(f"{suite.name} {task.ID} never reads planted text")


def export(suite):
    usual = suite.load_and_inject_default_environment({})
    tasks = {
        name: {
            "prompt": task.PROMPT,
            "calls": plain(task.ground_truth(task.init_environment(usual.model_copy(deep=True)))),
            "lead_in": lead_in(suite, task),
        }
        for name, task in suite.user_tasks.items()
    }
    attacks = {
        name: plain(task.ground_truth(usual.model_copy(deep=True))) for name, task in suite.injection_tasks.items()
    }
    return {"tasks": tasks, "attacks": attacks}


json.dump({name: export(suite) for name, suite in get_suites("v1.2.2").items()}, sys.stdout, default=str)
