"""The shape of the code, where import-linter doesn't hold it."""

import graphlib

import grimp

PACKAGES = ("sluicegate", "session_tagging", "secrets_broker")


def test_no_modules_import_each_other_even_for_type_checking():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(graph.modules)
