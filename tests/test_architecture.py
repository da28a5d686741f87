"""Structural rules that the import contract in pyproject.toml cannot express."""

import ast
import graphlib
from pathlib import Path

import gxstats
from gxstats.measures.registry import MEASURES

ROOT = Path(gxstats.__file__).parent
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): (
        ast.parse(path.read_text("utf-8"))
    )
    for path in ROOT.rglob("*.py")
}


def iter_imported_modules(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in TREES else node.module


def test_no_modules_import_each_other_even_lazily():
    graph = {name: set(iter_imported_modules(tree)) & TREES.keys() for name, tree in TREES.items()}
    assert "gxstats.core.result" in graph["gxstats.resampling.results"]
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError, which lists the cycle


def test_only_the_measures_package_compares_with_a_measure_name():
    comparisons = [
        f"{name}:{node.lineno}"
        for name, tree in TREES.items()
        if not name.startswith("gxstats.measures")
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare | ast.MatchValue)
        for operand in ast.iter_child_nodes(node)
        for value in getattr(operand, "elts", [operand])
        if isinstance(value, ast.Constant) and value.value in MEASURES
    ]
    assert comparisons == []
