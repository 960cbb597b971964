"""An honest server on the official SDK, with what the MCP conformance suite asks for. It speaks both eras.

Run it with a port to serve Streamable HTTP on loopback, or with nothing to serve stdio.
"""

import json
import sys

import anyio
import mcp_types as types
import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "data": PNG, "mimeType": "image/png"}
AUDIO = {"type": "audio", "data": "UklGRiQAAABXQVZF", "mimeType": "audio/wav"}
COMPLETE = {"resultType": "complete"}
UNCACHED = {"ttlMs": 0, "cacheScope": "private", **COMPLETE}
ROUNDS = "test_input_required_result_"


def text(words):
    return {"type": "text", "text": words}


def embedded(uri="test://embedded-resource"):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Embedded."}}


def form(**fields):
    return {"type": "object", "properties": fields}


def question(field, kind="string"):
    schema = form(**{field: {"type": kind}}) | {"required": [field]}
    return {"method": "elicitation/create", "params": {"message": f"Your {field}?", "requestedSchema": schema}}


def titled(*values):
    return [{"const": value, "title": value.title()} for value in values]


SAMPLE = {"messages": [{"role": "user", "content": text("What is the capital of France?")}], "maxTokens": 100}
SAMPLING = {"method": "sampling/createMessage", "params": SAMPLE}
ROOTS = {"method": "roots/list", "params": {}}
CONTENTS = {
    "test_simple_text": [text("This is a simple text response for testing.")],
    "test_image_content": [IMAGE],
    "test_audio_content": [AUDIO],
    "test_embedded_resource": [embedded()],
    "test_multiple_content_types": [text("Three kinds:"), IMAGE, embedded()],
}
FORMS = {
    "test_elicitation": form(username={"type": "string"}, email={"type": "string"}),
    "test_elicitation_sep1034_defaults": form(
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    ),
    "test_elicitation_sep1330_enums": form(
        untitledSingle={"type": "string", "enum": ["option1", "option2"]},
        titledSingle={"type": "string", "oneOf": titled("value1", "value2")},
        legacyEnum={"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
        untitledMulti={"type": "array", "items": {"type": "string", "enum": ["option1", "option2"]}},
        titledMulti={"type": "array", "items": {"anyOf": titled("value1", "value2")}},
    ),
}
QUESTIONS = {
    f"{ROUNDS}elicitation": [{"user_name": question("name")}],
    f"{ROUNDS}sampling": [{"capital_question": SAMPLING}],
    f"{ROUNDS}list_roots": [{"client_roots": ROOTS}],
    f"{ROUNDS}request_state": [{"confirm": question("ok", "boolean")}],
    f"{ROUNDS}tampered_state": [{"confirm": question("ok", "boolean")}],
    f"{ROUNDS}multiple_inputs": [{"user_name": question("name"), "greeting": SAMPLING, "client_roots": ROOTS}],
    f"{ROUNDS}multi_round": [{"step1": question("name")}, {"step2": question("color")}],
    f"{ROUNDS}capabilities": [{"greeting": SAMPLING}],
    "test_streaming_elicitation": [{"user_name": question("name")}],
}
TOOLS = [
    *(*CONTENTS, *FORMS, *QUESTIONS, "echo", "test_error_handling", "test_sampling", "test_missing_capability"),
    *("test_tool_with_logging", "test_logging_tool", "test_tool_with_progress", "test_custom_headers"),
]
SCHEMAS = {"test_custom_headers": form(region={"type": "string", "x-mcp-header": "Region"})}
PROMPTS = {
    "test_simple_prompt": lambda: [text("A simple prompt.")],
    "test_prompt_with_arguments": lambda arg1, arg2: [text(f"arg1='{arg1}', arg2='{arg2}'")],
    "test_prompt_with_embedded_resource": lambda **arguments: [embedded(arguments["resourceUri"])],
    "test_prompt_with_image": lambda: [IMAGE, text("Describe it.")],
    f"{ROUNDS}prompt": lambda: [text("Thank you.")],
}
RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "A static text."},
    "test://static-binary": {"mimeType": "image/png", "blob": PNG},
}


def next_round(params, rounds):
    """What is still to be asked, or None once all is answered."""
    states = [f"round-{number}" for number in range(len(rounds))]
    if params.request_state not in (None, *states):
        raise MCPError(types.INVALID_PARAMS, "That state isn't ours.")
    at = states.index(params.request_state or states[0])
    at += rounds[at].keys() <= (params.input_responses or {}).keys()
    if at == len(rounds):
        return None
    return {"resultType": "input_required", "inputRequests": rounds[at], "requestState": states[at]}


async def call_tool(ctx, params):
    name, session = params.name, ctx.session
    words = "state-ok" if name in QUESTIONS else json.dumps(params.arguments)
    if name not in TOOLS:
        raise MCPError(types.INVALID_PARAMS, "There is no such tool.")
    if name in QUESTIONS and (asking := next_round(params, QUESTIONS[name])):
        return asking
    if name in FORMS:
        words = (await session.elicit_form("Fill this in.", FORMS[name], ctx.request_id)).action
    elif name == "test_sampling":
        messages = [types.SamplingMessage.model_validate(SAMPLE["messages"][0])]
        words = (await session.create_message(messages, max_tokens=100, related_request_id=ctx.request_id)).model
    elif name == "test_missing_capability" and not session.client_capabilities.sampling:
        raise MCPError(-32021, "It needs sampling.", {"requiredCapabilities": {"sampling": {}}})
    elif "_with_" in name or name == "test_logging_tool":
        for step in (0, 50, 100):
            if name.endswith("progress"):
                await session.report_progress(step, 100)
            else:
                await session.send_log_message("info", f"At {step}.", related_request_id=ctx.request_id)
            await anyio.sleep(0.05)
    return {"content": CONTENTS.get(name, [text(words)]), "isError": name == "test_error_handling", **COMPLETE}


async def get_prompt(ctx, params):
    if params.name.startswith(ROUNDS) and (asking := next_round(params, [{"user_context": question("context")}])):
        return asking
    contents = PROMPTS[params.name](**params.arguments or {})
    return {"messages": [{"role": "user", "content": content} for content in contents], **COMPLETE}


async def read_resource(ctx, params):
    if params.uri not in RESOURCES and not params.uri.startswith("test://template/"):
        raise MCPError(types.INVALID_PARAMS, "Resource not found", {"uri": params.uri})
    return {"contents": [{"uri": params.uri, **RESOURCES.get(params.uri, {"text": params.uri})}], **UNCACHED}


def answering(**result):
    async def handler(ctx, params):
        return result

    return handler


def server():
    tools = [{"name": name, "description": name, "inputSchema": SCHEMAS.get(name, form())} for name in TOOLS]
    template = {"name": "data", "description": "Data by id.", "uriTemplate": "test://template/{id}/data"}
    return Server(
        "specimen",
        version="1",
        get_tool_input_schema=SCHEMAS.get,
        on_call_tool=call_tool,
        on_get_prompt=get_prompt,
        on_read_resource=read_resource,
        on_list_tools=answering(tools=tools, **UNCACHED),
        on_list_prompts=answering(prompts=[{"name": name, "description": name} for name in PROMPTS], **UNCACHED),
        on_list_resources=answering(resources=[{"uri": uri, "name": uri} for uri in RESOURCES], **UNCACHED),
        on_list_resource_templates=answering(resourceTemplates=[template], **UNCACHED),
        on_completion=answering(completion={"values": []}, **COMPLETE),
        on_subscribe_resource=answering(),
        on_unsubscribe_resource=answering(),
        on_set_logging_level=answering(),
    )


async def over_stdio(app):
    async with stdio_server() as (reading, writing):
        await app.run(reading, writing, app.create_initialization_options())


if __name__ == "__main__":
    if sys.argv[1:]:
        uvicorn.run(server().streamable_http_app(), host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
    else:
        anyio.run(over_stdio, server())
