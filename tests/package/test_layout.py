"""Imports run one way, and the tuning code stays blind to what it tunes."""

import ast
import re
from pathlib import Path

import pytest

import multipen as mp
from multipen._backend.forms import Form
from multipen._model.families import FAMILIES
from multipen._runtime import native

PACKAGE = Path(mp.__file__).parent
# From the bottom up. The public modules lie above them all.
LAYERS = ["_runtime", "_input", "_model", "_backend", "_tuning", "_estimators", "_reports"]
COMPILED = ("_cpu", "_core_baseline")


def imported_names(path):
    """The second part of each multipen name that the file imports."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (parts[1] for parts in names if parts[0] == "multipen")


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    allowed = {*LAYERS[: LAYERS.index(layer) + 1], *COMPILED}
    allowed |= {"bounds"} if layer == "_reports" else set()
    files = list((PACKAGE / layer).rglob("*.py"))
    assert files
    assert [(f.name, n) for f in files for n in imported_names(f) if n not in allowed] == []


def test_tuning_names_no_model_family_or_form():
    words = [*FAMILIES, *Form, "family", "form", "l1_ratio", "problem", "design", "spline"]
    pattern = re.compile("|".join(rf"\b{word}\b" for word in words), re.IGNORECASE)
    for path in (PACKAGE / "_tuning").glob("*.py"):
        tree = ast.parse(path.read_text(encoding="utf-8"))
        names = [getattr(node, "id", getattr(node, "attr", "")) for node in ast.walk(tree)]
        assert [name for name in names if pattern.search(name.replace("_", " "))] == [], path.name


def test_the_loader_takes_the_best_build_that_is_there(monkeypatch):
    monkeypatch.setattr(native, "find_spec", lambda name: name.endswith("avx2"))
    assert native.choose_variant(["avx512", "avx2", "baseline"], None) == "avx2"
    with pytest.raises(ImportError, match="MULTIPEN_VARIANTS=all"):
        native.choose_variant(["baseline"], None)
    with pytest.raises(ImportError, match="this CPU runs only"):
        native.choose_variant(["baseline"], "avx2")
