"""The API's reference says what the API does."""

import html
import json
import re
import subprocess

import jsonschema
import pytest


def blocks(site, tag):
    return [html.unescape(text) for text in re.findall(rf"<pre><{tag}>(.*?)</{tag}>", site.get("/docs").text, re.S)]


def test_every_422_has_the_shape_that_the_reference_gives(site):
    document = site.get("/openapi.json").json()
    answers = [("/v1/log", "get", site.get("/v1/log?limit=0", headers=site.admin))]
    for path, operations in document["paths"].items():
        for method in (method for method, operation in operations.items() if "requestBody" in operation):
            answers.append((path, method, site.request(method, re.sub("[{}]", "", path), json=[], headers=site.admin)))
    assert len(answers) > 5
    for path, method, answer in answers:
        assert answer.status_code == 422, path
        schema = document["paths"][path][method]["responses"]["422"]["content"]["application/json"]["schema"]
        jsonschema.validate(answer.json(), schema | {"components": document["components"]})
    assert list(map(json.loads, blocks(site, "samp"))) == [answers[0][2].json()]
    assert "HTTPValidationError" not in document["components"]["schemas"]


@pytest.mark.system
def test_the_first_example_runs_as_it_stands(gate, site, tmp_path):
    (tmp_path / ".sluicegate").symlink_to(gate.state.path)
    script = blocks(site, "code")[0]
    printed = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env={"PATH": "/usr/bin:/bin"}, text=True)
    session, end = json.JSONDecoder().raw_decode(printed)
    assert gate.show(session)["values"] == {"customer": ["ann@client.example"]}
    assert json.loads(printed[end:]) == gate.admin("GET", "/v1/log?verdict=deny&limit=5")


def test_each_example_has_a_body_that_its_route_takes(site):
    document = site.get("/openapi.json").json()
    operations = [each for methods in document["paths"].values() for each in methods.values()]
    page = site.get("/docs").text
    operations.sort(key=lambda each: page.index(f'id="{each["operationId"]}"'))
    for operation, example in zip(operations, blocks(site, "code")[1:], strict=True):
        if "requestBody" in operation:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            body = json.loads(example.partition(" -d ")[2].strip("'"))
            jsonschema.validate(body, schema | {"components": document["components"]})
