"""The site: `sphinx-build -W docs build/site`, with the package and its "docs" extra installed."""

import inspect
import re
from pathlib import Path
from typing import Any

import multipen

project = "multipen"
release = multipen.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
smartquotes = False
default_role = "py:obj"
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": True}
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False

_DOCS = Path(__file__).parent


def _methods(owner: type) -> dict[str, Any]:
    """The public methods and properties of a class that multipen defines, by name."""
    members = {name: getattr(member, "fget", member) for name, member in inspect.getmembers(owner)}
    return {
        name: member
        for name, member in members.items()
        if inspect.isfunction(member) and member.__module__.startswith("multipen")
        if not name.startswith("_")
    }


# Estimators share most of their methods. Each is described under the first class that has it.
_CLASSES = re.findall(r"autoclass:: (\w+)", (_DOCS / "reference.md").read_text(encoding="utf-8"))
_HOMES = {
    method: name for name in _CLASSES[::-1] for method in _methods(getattr(multipen, name)).values()
}


def _skip_member(app: Any, what: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    owner = app.env.current_document.autodoc_class
    if not owner or what == "module":
        return skip
    return _HOMES.get(_methods(getattr(multipen, owner)).get(name)) != owner


def _link_methods(
    app: Any, what: str, name: str, owner: Any, options: Any, lines: list[str]
) -> None:
    if what == "class":
        links = [f"`~{_HOMES[method]}.{key}`" for key, method in _methods(owner).items()]
        lines += ["", f"Methods: {', '.join(links)}.", ""] if links else []


def _open_with_readme(app: Any, page: str, source: list[str]) -> None:
    """The front page is the README, with its links made relative to this folder."""
    if page == "index":
        readme = (_DOCS.parent / "README.md").read_text(encoding="utf-8")
        readme = re.sub(r"\]\((?!docs/|https?:|#)", "](../", readme).replace("](docs/", "](")
        source[0] = readme.replace("../CHANGELOG.md", "changelog.md") + "\n" + source[0]


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", _skip_member)
    app.connect("autodoc-process-docstring", _link_methods, priority=600)
    app.connect("source-read", _open_with_readme)
