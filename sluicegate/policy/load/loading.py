"""From a rule file, or a folder of them, to a policy that has passed its own tests."""

import hashlib
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from sluicegate.policy.load import consistency
from sluicegate.policy.load.image_presets import with_preset_variables
from sluicegate.policy.load.presets import with_destination_preset, with_shared_hosts, with_tool_preset
from sluicegate.policy.load.problems import BadRules, Problem
from sluicegate.policy.load.rule_tests import failures
from sluicegate.policy.load.validation import mark_origins, validate
from sluicegate.policy.load.yaml_source import Location, YamlSource, read_yaml
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.policy import Policy

MAX_FILE_BYTES = 16 * 1024 * 1024
_BY_NAME = ("servers", "destinations", "secrets", "host_tools", "profiles", "handoffs")


def load_policy(path: Path) -> Policy:
    """Raises BadRules, with every problem that can be found."""
    return build_policy(read_files(path), path if path.is_dir() else path.parent)


def read_files(path: Path) -> dict[str, bytes]:
    """A folder's own .yaml and .yml files, less hidden ones such as editors' locks."""
    try:
        paths = sorted(filter(_is_rule_file, path.iterdir())) if path.is_dir() else [path]
        files = {str(each): _read(each) for each in paths}
    except OSError as error:
        problem = Problem(
            str(error.filename), f"can't be read ({error.strerror}); give --rules a rule file or a folder"
        )
        raise BadRules([problem]) from None
    if not files:
        raise BadRules([Problem(str(path), "has no .yaml file; add one, or give --rules another path")])
    return files


def _is_rule_file(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith(".")


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise BadRules([Problem(f"{path}:1", "is larger than 16 MB; split it into a folder of files")])
    return content


def build_policy(files: Mapping[str, bytes], folder: Path) -> Policy:
    document = _merge(list(_each(files, lambda name: read_yaml(name, files[name])).values()))
    written = validate(Rules, document, folder.absolute())
    mark_origins(written, document)
    rules = _with_presets(written)
    if problems := consistency.problems(rules, document):
        raise BadRules(problems)
    digest = hashlib.sha256(b"".join(hashlib.sha256(content).digest() for content in files.values()))
    policy = Policy(rules, digest.hexdigest()[:16])
    if problems := failures(policy, time.time()):
        raise BadRules(problems)
    return policy


def _each[T](named: Mapping[str, object], make: Callable[[str], T]) -> dict[str, T]:
    """Goes on past a bad one, so that all problems are reported together."""
    made, problems = {}, list[Problem]()
    for name in named:
        try:
            made[name] = make(name)
        except BadRules as bad:
            problems += bad.problems
    if problems:
        raise BadRules(problems)
    return made


def _with_presets(rules: Rules) -> Rules:
    fronted = {name: server.mcp for name, server in rules.servers.items() if server.mcp}
    filled = _each(
        fronted, lambda name: rules.servers[name].model_copy(update={"mcp": with_tool_preset(fronted[name])})
    )
    destinations = _each(rules.destinations, lambda name: with_destination_preset(rules.destinations[name]))
    destinations = with_shared_hosts(destinations, rules.destinations)
    servers = {name: with_preset_variables(server, rules) for name, server in (rules.servers | filled).items()}
    return rules.model_copy(update={"servers": servers, "destinations": destinations})


def _merge(documents: list[YamlSource]) -> YamlSource:
    whole = YamlSource({})
    problems: list[Problem] = []

    def twice(document: YamlSource, location: Location) -> None:
        text = f"{location[-1]} is already defined at {whole.origin(location)}; remove or rename one"
        problems.append(Problem(document.origin(location), text))

    for document in documents:
        if not isinstance(document.data, dict):
            problems.append(Problem(document.origin(()), "this holds no rules; start it with version: 1, or remove it"))
            continue
        earlier_tests = len(whole.data["tests"]) if isinstance(whole.data.get("tests"), list) else 0
        for key, value in document.data.items():
            known = whole.data.setdefault(key, value)
            if known is value and (key,) not in whole.origins:
                continue
            if key in _BY_NAME and isinstance(known, dict) and isinstance(value, dict):
                for name in known.keys() & value.keys():
                    twice(document, (key, name))
                known.update(value)
            elif key == "tests" and isinstance(known, list) and isinstance(value, list):
                known.extend(value)
            elif not (key == "version" and known == value):
                twice(document, (key,))
        for location, origin in document.origins.items():
            if location[:1] == ("tests",) and location[1:] and isinstance(location[1], int):
                location = ("tests", location[1] + earlier_tests, *location[2:])
            whole.origins.setdefault(location, origin)
    if problems:
        raise BadRules(problems)
    return whole
