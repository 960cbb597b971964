"""Rule files and programs that were written against a release."""

import json
import re
import textwrap
import tomllib
from pathlib import Path

import pytest
import requests
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from sluicegate.cli import main
from tests.compatibility.versions import TODAY
from tests.support.instance import Instance
from tests.support.mail_rules import ENV, RULES, send
from tests.support.mitmproxy_tools import MAIL, PLACEHOLDER, SEND, Stock

pytestmark = pytest.mark.system


def schema_facts(schema, document, path, within=(), *, answer=False):
    """Each key, type and choice in a JSON Schema; what an input may leave out, and what an `answer` always has."""

    def inner(part, step="", within=within):
        return schema_facts(part, document, path + step, within, answer=answer) if isinstance(part, dict) else ()

    yield path
    if (reference := schema.get("$ref")) and reference not in within:
        target = document
        for key in reference.split("/")[1:]:
            target = target[key]
        yield from inner(target, within=(*within, reference))
    if "type" in schema:
        yield f"{path} may be {schema['type']}"
    yield from (
        f"{path} may be {value!r}" for value in schema.get("enum", [schema["const"]] if "const" in schema else [])
    )
    if isinstance(schema.get("default"), str | int | float):
        yield f"{path} defaults to {schema['default']!r}"
    for choice in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from inner(choice)
    for each in (
        schema.get("items"),
        schema.get("additionalProperties"),
        *schema.get("patternProperties", {}).values(),
    ):
        yield from inner(each, ".*")
    for key, each in schema.get("properties", {}).items():
        yield from inner(each, f".{key}")
        if (key in schema.get("required", ())) == answer:
            yield f"{path}.{key} {'is always there' if answer else 'is optional'}"


def route_facts(document):
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield (route := f"{method.upper()} {path}")
            for each in operation.get("parameters", ()):
                yield from schema_facts(each["schema"], document, name := f"{route} {each['in']} {each['name']}")
                if not each["required"]:
                    yield f"{name} is optional"
            for media, content in operation.get("requestBody", {}).get("content", {}).items():
                yield from schema_facts(content["schema"], document, f"{route} takes {media}")
            for status, response in operation["responses"].items():
                if status == "422":  # The first release described a body here that it never sent.
                    continue
                for media, content in response.get("content", {}).items():
                    yield from schema_facts(content["schema"], document, f"{route} {status} {media}", answer=True)


def metric_facts(text):
    for family in text_string_to_metric_families(text):
        yield f"{family.name} is a {family.type}"
        yield from (f"{sample.name} has {label}" for sample in family.samples for label in sample.labels)


def addon_options(version, folder):
    mitmdump = ["-c", "from mitmproxy.tools.main import mitmdump; mitmdump()", "--no-server", f"--set=confdir={folder}"]
    printed = version.run(*mitmdump, "-s", version.folder / "addons/enforcer.py", "--options", cwd=folder, timeout=200)
    return re.findall(r"^sluicegate_.*", printed, re.M)


def facts_of(version, folder, upstream):
    facts = json.loads(version.run(Path(__file__).with_name("names.py")))
    schema = json.loads(version.cli("schema"))
    facts |= {"rule keys": schema_facts(schema, schema, "rules"), "addon options": addon_options(version, folder)}
    with (
        Instance(folder, RULES, upstream=upstream, env=ENV, program=version.program) as gate,
        requests.Session() as web,
    ):
        assert send(gate.client(gate.session())).ok
        web.trust_env = False
        facts["metrics"] = metric_facts(web.get(f"http://{gate.listeners['admin']}/metrics").text)
        facts["routes"] = route_facts(gate.admin("GET", "/openapi.json"))
    return {kind: set(each) for kind, each in facts.items()}


@pytest.fixture(scope="module")
def today(tmp_path_factory, shared_upstream):
    return facts_of(TODAY, tmp_path_factory.mktemp("today"), shared_upstream)


@pytest.fixture(scope="module")
def released(release, tmp_path_factory, shared_upstream):
    return facts_of(release, tmp_path_factory.mktemp("released"), shared_upstream)


@pytest.mark.parametrize(
    "kind", ["commands", "rule keys", "presets", "reasons", "metrics", "addon options", "client", "routes"]
)
def test_what_a_release_offered_is_still_offered(released, today, kind):
    assert len(released[kind]) > 3
    assert sorted(released[kind] - today[kind]) == []


def test_its_rule_files_load_and_pass_their_tests(release, tmp_path):
    shipped = [*release.folder.glob("rules/*.yaml"), release.folder / "compose/rules"]
    examples = []
    for page in (release.folder / "README.md", *release.folder.glob("docs/**/*.md")):
        for number, block in enumerate(re.findall(r"^ *```yaml\n(.*?)^ *```", page.read_text(), re.S | re.M)):
            if re.search(r"^version:", text := textwrap.dedent(block), re.M):
                examples.append(tmp_path / f"{page.stem}-{number}.yaml")
                examples[-1].write_text(text)
    assert len(shipped) > 1 and examples
    results = {path: CliRunner().invoke(main, ["check", "--rules", str(path)]) for path in shipped + examples}
    assert {str(path): result.output or result.exception for path, result in results.items() if result.exit_code} == {}


def requirements(version, *extras):
    project = tomllib.loads((version.folder / "pyproject.toml").read_text())["project"]
    optional = (each for extra in extras for each in project["optional-dependencies"][extra])
    return {re.match(r"[\w.-]+", each)[0] for each in (*project["dependencies"], *optional)}


def test_a_new_venv_can_still_run_the_release(release):
    missing = requirements(release, "postgres") - requirements(TODAY, "postgres", "dev")
    assert not missing, "add these to the dev extra"


def test_a_saved_copy_of_its_addon_runs_todays_code(release, tmp_path, upstream):
    stock = Stock(tmp_path, upstream)
    stock.script.write_text((release.folder / "addons/enforcer.py").read_text())
    with stock:
        assert stock.client(stock.session()).post(SEND, json=MAIL, headers=PLACEHOLDER).ok
    assert len(upstream.received) == 1
