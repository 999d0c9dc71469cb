"""The code in the README, the manual, the examples and the docstrings runs."""

import doctest
import os
import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.datasets import load_diabetes

import multipen as mp

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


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


def test_the_reference_is_complete():
    X, y = load_diabetes(return_X_y=True)
    names = set(mp.__all__)
    for estimator in (getattr(mp, n) for n in mp.__all__ if n.startswith(("Multi", "Additive"))):
        model = estimator()
        survival = np.c_[y, y < 250] if "Cox" in estimator.__name__ else y
        model.fit(X[:, 2:4], y > 140 if is_classifier(model) else survival)
        names |= {key for key in vars(model) if not key.startswith("_")}
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert names - set(re.findall(r"`(\w+)", text)) == set()
