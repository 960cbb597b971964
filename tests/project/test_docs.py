"""The docs are checked against the code."""

import re
import shlex
import textwrap
from pathlib import Path

import click
import jsonschema
import pytest

from sluicegate.access.oidc_settings import OidcSettings
from sluicegate.cli import main
from sluicegate.policy.load.loading import build_policy
from sluicegate.policy.load.yaml_source import read_yaml
from sluicegate.policy.models.rules import Rules
from sluicegate.reasons import Reason
from tests.project.references import pages

PAGES = [Path("README.md"), *sorted(Path("docs").rglob("*.md"))]


def blocks(*languages):
    for page in PAGES:
        text = page.read_text()
        for match in re.finditer(r"^ *```(\w*)\n(.*?)^ *```", text, re.S | re.M):
            if match[1] in languages:
                yield pytest.param(textwrap.dedent(match[2]), id=f"{page}:{text[: match.start()].count(chr(10)) + 1}")


def test_the_references_are_current():
    stale = [str(path) for path, text in pages().items() if path.read_text() != text]
    assert not stale, "run: python -m tests.project.references"


def test_every_rule_key_is_explained():
    schema = Rules.model_json_schema()
    models = {"Rules": schema, **schema["$defs"]}.items()
    fields = [(f"{name}.{key}", field) for name, model in models for key, field in model.get("properties", {}).items()]
    assert [name for name, field in fields if "description" not in field] == []


def test_every_reason_is_explained():
    assert set(re.findall(r"^\| `(\w+)` \|", Path("docs/reference/refusals.md").read_text(), re.M)) == set(Reason)


def test_every_promise_has_tests_named_after_it():
    sources = "".join(path.read_text() for path in Path("tests").rglob("test_*.py"))
    promised = re.findall(r"^### Promise (\d)", Path("docs/design/threat-model.md").read_text(), re.M)
    assert promised == list("1234567") == sorted(set(re.findall(r"def test_promise_(\d)_", sources)))


@pytest.fixture(scope="module")
def schema():
    jsonschema.Draft202012Validator.check_schema(found := Rules.model_json_schema())
    return jsonschema.Draft202012Validator(found)


@pytest.mark.parametrize("block", [each for each in blocks("yaml") if not each.values[0].startswith("services:")])
def test_a_rule_example_is_valid_and_fits_the_schema(block, schema):
    """A whole file has to load. A part of one has to have the right shape."""
    data = read_yaml("example", block.encode()).data
    if "issuer" in data:
        OidcSettings.model_validate(data)
        return
    if "version" in data:
        build_policy({"example": block.encode()}, Path())
    schema.validate({"version": 1} | data)


@pytest.mark.parametrize("path", sorted(Path("rules").glob("*.yaml")), ids=str)
def test_the_shipped_rules_fit_the_schema(path, schema):
    schema.validate(read_yaml(path.name, path.read_bytes()).data)


@pytest.mark.parametrize("block", [each for each in blocks("sh", "bash", "console") if "sluicegate " in each.values[0]])
def test_a_command_example_has_only_real_commands_and_flags(block):
    flat = re.sub(r'"\$\(\w.*?\)"', "VALUE", block.replace("\\\n", " "))
    for line in re.findall(r"(?:^|[$(] ?|= ?\S+ )sluicegate ([^|>#)\n&;]*)", flat, re.M):
        context = click.Context(main)
        words = shlex.split(line)
        while isinstance(context.command, click.Group) and words and not words[0].startswith("-"):
            command = context.command.get_command(context, words.pop(0))
            assert command, line
            context = click.Context(command, context)
        context.command.make_parser(context).parse_args(words)


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"({page})" not in PAGES[0].read_text()] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_every_link_to_a_section_finds_its_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text())
    assert [(file, name) for file, name in links if name not in anchors_of(page.parent / (file or page.name))] == []


def test_the_table_of_promises_names_real_files_and_tests():
    page = Path("docs/design/promises.md")
    sections = dict(re.findall(r"^## (Promise .*?)\n(.*?)(?=^## |\Z)", page.read_text(), re.S | re.M))
    assert list(sections) == re.findall(r"^### (Promise .*)", Path("docs/design/threat-model.md").read_text(), re.M)
    for section in sections.values():
        rows = [line.split(" | ") for line in section.splitlines() if line.startswith("| ")][1:]
        assert rows
        for claim, kept_in, proved_by in rows:
            files, tests = (re.findall(r"\[`?(.*?)`?\]\((.*?)\)", cell) for cell in (kept_in, proved_by))
            assert files and tests, claim
            for name, link in files:
                assert link.endswith(name) and (page.parent / link).is_file(), name
            for name, link in tests:
                assert f"def {name}(" in (page.parent / link).read_text(), name
