"""What the summary of an additive model says of the fit as a whole."""

from typing import Any

import numpy as np

from multipen._model.terms.base import OFF_EDF
from multipen._runtime.native import Array

# From here on, under a fifth of a term's variance is its own: a variance inflation factor of 5.
_HIGH_CONCURVITY = 0.8
_MOST_NAMED_PAIRS = 5


def _explained(model: Any, targets: Array) -> list[str]:
    shares = np.atleast_1d(model.deviance_explained_)[targets]
    shares = shares[~np.isnan(shares)]
    if not shares.size:
        return []
    amount = f"{shares.min():z.1%}" + f" to {shares.max():z.1%}, by target" * (len(shares) > 1)
    return [f"Deviance explained on the training rows: {amount}."]


def _overlaps(model: Any, targets: Array) -> list[str]:
    shares, stand_ins, edf = (
        np.atleast_2d(values)[targets]
        for values in (model.concurvity_, model.stand_ins_, model.edf_)
    )
    is_high = (shares >= _HIGH_CONCURVITY) & (edf >= OFF_EDF)
    found = zip(shares[is_high], is_high.nonzero()[1], stand_ins[is_high], strict=True)
    pairs: dict[tuple[Any, Any], float] = {}
    for share, j, k in sorted(found, key=lambda entry: -entry[0]):
        pairs.setdefault((min(j, k), max(j, k)), share)
    if not pairs:
        return []
    names = model.term_names_
    named = [f"{names[j]!r} and {names[k]!r} ({share:.2f})" for (j, k), share in pairs.items()]
    if (left_out := len(named) - _MOST_NAMED_PAIRS) > 0:
        named[_MOST_NAMED_PAIRS:] = [f"and {left_out} more, in concurvity_"]
    return [
        f"Warning: these terms stand in for one another (concurvity): {'; '.join(named)}. "
        "Read each pair's sum, and not its parts."
    ]


def fit_notes(model: Any, targets: Array) -> list[str]:
    return _explained(model, targets) + _overlaps(model, targets)
