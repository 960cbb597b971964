"""The shape of the code, where import-linter doesn't hold it."""

import ast
import graphlib
from pathlib import Path

import grimp

PACKAGES = ("sluicegate", "session_tagging", "secrets_broker")


def test_no_modules_import_each_other_even_for_type_checking():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(graph.modules)


def imports_of(path):
    """Each imported name, in full and split at its dots."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = path.parts[: -node.level] if node.level else ()
            yield from ([*package, *filter(None, (node.module or "").split(".")), alias.name] for alias in node.names)


def test_no_test_is_imported_and_only_support_is_shared_between_folders():
    wrong = [
        f"{path} imports {'.'.join(name)}"
        for folder in ("tests", "bench", "fuzz")
        for path in Path(folder).rglob("*.py")
        for name in imports_of(path)
        if name[0] == "tests"
        and (
            any(part.startswith("test_") or part == "conftest" for part in name[:3])
            or tuple(name[:2]) not in {("tests", "support"), path.parts[:2]}
        )
    ]
    assert wrong == []
