"""The code in the README, the manual, the examples and the docstrings runs."""

import doctest
import inspect
import os
import pkgutil
import re
import subprocess
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.datasets import load_diabetes

import multipen as mp

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ESTIMATORS = [getattr(mp, n) for n in mp.__all__ if n.startswith(("Multi", "Additive"))]


def name(path):
    return path.name


def code_of(page):
    """The page with all but its Python blocks blanked, so that tracebacks give its line numbers."""
    lines, inside = [], False
    for line in page.read_text(encoding="utf-8").splitlines():
        fence = line.startswith("```")
        lines.append(line if inside and not fence else "")
        inside = line == "```python" if fence else inside
    return "\n".join(lines)


def run(script, folder):
    environment = os.environ | {"MPLBACKEND": "Agg"}
    done = subprocess.run(
        [sys.executable, script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert not re.search("ConvergenceWarning|FitFailedWarning", done.stderr), done.stderr


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page).strip()], ids=name)
def test_page_runs(page, tmp_path):
    script = tmp_path / f"page_{page.stem}.py"
    script.write_text(code_of(page), encoding="utf-8")
    run(script, tmp_path)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=name)
def test_example_runs(script, tmp_path):
    run(script, tmp_path)


def test_docstrings_run():
    # A build of the core for a newer CPU must not be imported.
    names = [m.name for m in pkgutil.walk_packages(mp.__path__, "multipen.")]
    results = [doctest.testmod(import_module(name)) for name in names if "._core" not in name]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def described(estimator, section):
    """Each name that a section of the estimator's own docstring describes, with its text."""
    found = re.search(rf"^{section}\n-+\n(.*?)(\n\n|\Z)", inspect.getdoc(estimator), re.M | re.S)
    entries = re.findall(r"^(\w[\w, ]*).*\n((?: +.*\n?)*)", found[1] if found else "", re.M)
    return {key.strip(): text for keys, text in entries for key in keys.split(",")}


def with_those_it_names(estimator):
    found = [estimator]
    for known in found:
        named = re.findall(r"`(\w+)`", known.__doc__)
        found += [other for other in ESTIMATORS if other.__name__ in named and other not in found]
    return found


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: estimator.__name__)
def test_docstrings_describe_every_argument_and_attribute(estimator):
    X, y = load_diabetes(return_X_y=True)
    model = estimator()
    survival = np.c_[y, y < 250] if "Cox" in estimator.__name__ else y
    model.fit(X[:, 2:4], y > 140 if is_classifier(model) else survival)
    known = {
        key
        for source in with_those_it_names(estimator)
        for section in ("Parameters", "Attributes")
        for key, text in described(source, section).items()
        if text.strip()
    }
    assert {key for key in vars(model) if not key.startswith("_")} - known == set()


@pytest.mark.parametrize("section", ["Parameters", "Attributes"])
def test_no_description_is_repeated(section):
    entries = Counter(entry for owner in ESTIMATORS for entry in described(owner, section).items())
    assert [key for (key, _), count in entries.items() if count > 1] == []


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    listed = re.findall(r"(?:auto\w+:: (?:multipen\.)?|\| `)(\w+)", text)
    assert {*mp.__all__, "plot"} - set(listed) == set()
