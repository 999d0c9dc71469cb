"""The kinds of term in an additive model. Each module here adds one, by subclassing `Term`."""

import pkgutil
from importlib import import_module

from multipen._model.terms.base import KINDS, Column, Term, learn_term
from multipen._model.terms.tensor import Tensor

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["KINDS", "Column", "Tensor", "Term", "learn_term"]
