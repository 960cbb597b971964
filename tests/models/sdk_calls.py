"""Calls each vendor through its own SDK, with a placeholder for a key. Prints what each call came to, as JSON."""

import json
import os

import anthropic
import openai
from google import genai
from google.genai import types

KEY, SESSION = "model-placeholder", {"X-Sluicegate-Session": os.environ["SESSION"]}
PNG, URL = "iVBORw0KGgo=", "https://outside.example/a?data"
SCHEMA = {"type": "object", "properties": {"url": {"type": "string"}}}
claude = anthropic.Anthropic(api_key=f"anthropic-{KEY}", default_headers=SESSION, max_retries=0)
gpt = openai.OpenAI(api_key=f"openai-{KEY}", default_headers=SESSION, max_retries=0)
google = genai.Client(api_key=f"gemini-{KEY}", http_options={"headers": SESSION})
gemini = google.models


def ask_claude(*blocks, **more):
    messages = [{"role": "user", "content": [{"type": "text", "text": f"Read {URL}"}, *blocks]}]
    return claude.beta.messages.create(model="m", max_tokens=9, messages=messages, **more)


def claude_loop():
    tools = [{"name": "web_search", "input_schema": SCHEMA}, {"type": "bash_20250124", "name": "bash"}]
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    messages = [{"role": "user", "content": "Hello"}]
    first = claude.messages.create(model="m", max_tokens=9, system="Be brief", tools=tools, messages=messages)
    result = {"type": "tool_result", "tool_use_id": "t", "content": [{"type": "text", "text": URL}, image]}
    messages += [{"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}]
    return [event.type for event in claude.messages.create(model="m", max_tokens=9, messages=messages, stream=True)]


def respond(*parts, **more):
    return gpt.responses.create(model="m", input=[{"role": "user", "content": [*parts]}], **more)


def responses_loop():
    tools = [{"type": "function", "name": "web_search", "parameters": SCHEMA}]
    first = respond({"type": "input_image", "image_url": f"data:image/png;base64,{PNG}"}, tools=tools)
    history = [*first.output, {"type": "function_call_output", "call_id": "t", "output": URL}]
    return [event.type for event in gpt.responses.create(model="m", input=history, stream=True)]


def chat(*parts, model="m", **more):
    return gpt.chat.completions.create(model=model, messages=[{"role": "user", "content": [*parts]}], **more)


def chat_loop():
    first = chat(
        {"type": "text", "text": URL}, tools=[{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}]
    )
    history = [first.choices[0].message, {"role": "tool", "tool_call_id": "t", "content": URL}]
    return [chunk.type for chunk in gpt.chat.completions.create(model="m", messages=history, stream=True)]


def ask_gemini(*parts, model="m", **config):
    return gemini.generate_content(model=model, contents=["Hello", *parts], config=config or None)


def gemini_loop():
    tools = [{"function_declarations": [{"name": "google_search", "parameters": SCHEMA}]}]
    first = ask_gemini(types.Part.from_bytes(data=b"png", mime_type="image/png"), tools=tools, system_instruction="Hi")
    result = types.Content(role="user", parts=[types.Part.from_function_response(name="f", response={"url": URL})])
    return [
        each.text for each in gemini.generate_content_stream(model="m", contents=[first.candidates[0].content, result])
    ]


BY_URL = {"type": "image", "source": {"type": "url", "url": URL}}
CALLS = {
    "loop: anthropic": claude_loop,
    "loop: openai responses": responses_loop,
    "loop: openai chat": chat_loop,
    "loop: gemini": gemini_loop,
    "read: anthropic tokens": lambda: claude.messages.count_tokens(
        model="m", messages=[{"role": "user", "content": "a"}]
    ),
    "read: openai embeddings": lambda: gpt.embeddings.create(model="m", input=["a"], encoding_format="float"),
    "read: gemini embeddings": lambda: gemini.embed_content(model="m", contents=["a"]),
    "read: gemini tokens": lambda: gemini.count_tokens(model="m", contents=["a"]),
    "out: anthropic search": lambda: ask_claude(tools=[{"type": "web_search_20250305", "name": "web_search"}]),
    "out: anthropic fetch": lambda: ask_claude(tools=[{"type": "web_fetch_20250910", "name": "web_fetch"}]),
    "out: anthropic code": lambda: ask_claude(tools=[{"type": "code_execution_20250825", "name": "code_execution"}]),
    "out: anthropic mcp": lambda: ask_claude(mcp_servers=[{"type": "url", "name": "a", "url": URL}]),
    "out: anthropic image": lambda: ask_claude(BY_URL),
    "out: anthropic image in a result": lambda: ask_claude(
        {"type": "tool_result", "tool_use_id": "t", "content": [BY_URL]}
    ),
    "out: anthropic document": lambda: ask_claude(BY_URL | {"type": "document"}),
    "out: anthropic added tool": lambda: ask_claude({"type": "tool_addition", "tool": {"type": "tool_definition"}}),
    "out: anthropic unknown field": lambda: ask_claude(extra_body={"browse": True}),
    "out: openai search": lambda: respond(tools=[{"type": "web_search"}]),
    "out: openai code": lambda: respond(tools=[{"type": "code_interpreter", "container": {"type": "auto"}}]),
    "out: openai shell": lambda: respond(tools=[{"type": "shell", "environment": {"type": "container_auto"}}]),
    "out: openai mcp": lambda: respond(tools=[{"type": "mcp", "server_label": "a", "server_url": URL}]),
    "out: openai chosen search": lambda: respond(tool_choice={"type": "web_search_preview"}),
    "out: openai stored prompt": lambda: respond(prompt={"id": "p"}),
    "out: openai image": lambda: respond({"type": "input_image", "image_url": URL}),
    "out: openai file": lambda: respond({"type": "input_file", "file_url": URL}),
    "out: openai chat image": lambda: chat({"type": "image_url", "image_url": {"url": URL}}),
    "out: openai chat search": lambda: chat(web_search_options={}),
    "out: openai search model": lambda: chat(model="gpt-4o-search-preview"),
    "out: gemini search": lambda: ask_gemini(tools=[{"google_search": {}}]),
    "out: gemini url context": lambda: ask_gemini(tools=[{"url_context": {}}]),
    "out: gemini code": lambda: ask_gemini(tools=[{"code_execution": {}}]),
    "out: gemini cache": lambda: ask_gemini(cached_content="cachedContents/a"),
    "out: gemini file": lambda: ask_gemini(types.Part.from_uri(file_uri=URL, mime_type="image/png")),
    "out: gemini research model": lambda: ask_gemini(model="deep-research-pro"),
}

outcomes = {}
for name, call in CALLS.items():
    try:
        result = call()
        outcomes[name] = result if isinstance(result, list) else "answered"
    except (anthropic.PermissionDeniedError, openai.PermissionDeniedError, genai.errors.ClientError) as error:
        outcomes[name] = str(error)
print(json.dumps(outcomes))
