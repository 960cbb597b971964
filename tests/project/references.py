"""Writes the reference pages from the code: `python -m tests.project.references`."""

import json
from pathlib import Path

import click

from sluicegate.cli import main
from sluicegate.policy.load.presets import (
    TOOLS,
    api_name,
    catalogue_entry,
    destination_preset,
    preset_names,
    tool_preset,
)
from sluicegate.policy.models.rules import Rules

_NOTICE = "Written from the code by `python -m tests.project.references`."
_CATALOGUE_NOTES = """
A hidden key never reaches the server. One that is real does, since its protocol isn't read.

## Searches wait once the gate has closed

A query is text that the model chose, sent to an outside service, and its results taint the session. So a second search
needs an approval. If you trust the service with any query, label the tool and its route as reads:

```yaml
version: 1
servers:
  brave:
    may_reach: [brave]
    mcp:
      command: [brave-search-mcp-server]
      preset: brave
      tools:
        brave_web_search: {effect: read_only, private: false, require: {$.goggles: {absent: true}}}
destinations:
  brave:
    preset: brave
    routes: [{methods: [GET], path: /res/v1/web/search, effect: read_only, private: false}]
tests:
  - name: a search passes after untrusted text
    session: {tainted: true}
    steps:
      - {server: brave, call: {tool: brave_web_search, arguments: {query: rain}}, expect: allow}
      - {server: brave, request: {method: GET, url: "https://api.search.brave.com/res/v1/web/search"}, expect: allow}
```
"""


def cli_reference():
    lines = ["# Command reference", "", _NOTICE, ""]
    lines += ["Every flag can be set in the environment, as `SLUICEGATE_` and its name: `SLUICEGATE_UPSTREAM_CA`.", ""]
    for context in _contexts(click.Context(main, info_name="sluicegate", terminal_width=110, show_default=True)):
        lines += [f"## {context.command_path}", "", "```text", context.get_help(), "```", ""]
    return "\n".join(lines)


def _contexts(context):
    yield context
    if isinstance(context.command, click.Group):
        for name in context.command.list_commands(context):
            yield from _contexts(click.Context(context.command.get_command(context, name), context, name))


def rule_reference():
    schema = Rules.model_json_schema()
    models = {name: each for name, each in schema["$defs"].items() if "properties" in each}
    lines = ["# Rule reference", "", _NOTICE, "[Rules](../how-to/rules.md) explains how the keys work together.", ""]
    lines += ["A duration is seconds, or a number with `s`, `m`, `h` or `d`.", ""]
    for name, model in {"Rules": schema, **models}.items():
        lines += [f"## {name}", "", "| Key | Type | Default | Meaning |", "|---|---|---|---|"]
        for key, field in model["properties"].items():
            default = f"`{json.dumps(field['default'])}`" if field.get("default") not in (None, [], {}) else ""
            meaning = " ".join(field.get("description", "").split()).replace("*", r"\*").replace("|", r"\|")
            required = "required" if key in model.get("required", ()) else default
            lines.append(f"| `{key}` | {_type(field, schema['$defs'])} | {required} | {meaning} |")
        lines.append("")
    return "\n".join(lines)


def _type(field, definitions):
    if "$ref" in field:
        name = field["$ref"].rpartition("/")[2]
        known = definitions[name]
        return f"[{name}](#{name.lower()})" if "properties" in known else _type(known, {}) if definitions else "any"
    if "anyOf" in field:
        return " or ".join(
            dict.fromkeys(_type(each, definitions) for each in field["anyOf"] if each != {"type": "null"})
        )
    if values := field.get("enum") or [field[key] for key in ("const",) if key in field]:
        return ", ".join(f"`{value}`" for value in values)
    if field.get("type") == "array":
        return f"list of {_type(field['items'], definitions)}"
    inner = next(iter(field.get("patternProperties", {}).values()), field.get("additionalProperties"))
    if isinstance(inner, dict):
        return f"mapping to {_type(inner, definitions)}"
    return {"string": "text", "object": "mapping"}.get(field.get("type"), field.get("type", "any"))


def catalogue():
    lines = ["# Catalogue", "", _NOTICE, ""]
    lines += [
        "`init` writes working rules for these MCP servers. Each [preset](../../sluicegate/policy/presets/tools)",
        "starts with what it leaves out; such a tool is refused. CI calls every labelled tool of each checked server,",
        "at that version, against stand-ins. You can [add one](../how-to/add-a-preset.md).",
        "",
        "| Preset | Server | Checked | Reads | Writes and sends | Reaches | Key |",
        "|---|---|---|---|---|---|---|",
    ]
    for name in preset_names(TOOLS):
        entry, tools = catalogue_entry(name), tool_preset(name).tools.values()
        server, kinds = entry.server, [{each.effect == "read_only" for each in cases} for cases in tools]
        reads, writes = (sum(reading in each for each in kinds) for reading in (True, False))
        checked = bool(server.package) and Path(f"tests/catalogue/servers/{name}.yaml").exists()
        places = [_place(name, *each) for each in entry.destinations.items()] + ["hosted"] * bool(server.bridge)
        keys = {_key(each) for each in entry.destinations.values() if each.key} | (
            {"hidden"} if server.bridge else set()
        )
        cells = [f"`{name}`", f"`{server.package or server.sources[0]}`", "yes" * checked, reads, writes]
        cells += [", ".join(dict.fromkeys(places)), ", ".join(sorted(keys))]
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join([*lines, _CATALOGUE_NOTES])


def _place(server, name, needed):
    if not (preset := api_name(server, name) if needed.api else needed.preset):
        return f"your {name} host"
    hosts = destination_preset(preset).hosts
    return "your site" if not hosts else "any public site" if "*" in hosts else f"`{hosts[0]}`"


def _key(needed):
    return "hidden" if needed.tcp is None else "real"


def pages():
    return {
        Path("docs/reference/catalogue.md"): catalogue(),
        Path("docs/reference/command-reference.md"): cli_reference(),
        Path("docs/reference/rule-reference.md"): rule_reference(),
        Path("docs/rules.schema.json"): json.dumps(Rules.model_json_schema(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
