"""Concurvity: how much of a fitted term another term could reproduce.

It is the R² of a term's values over the training rows on another term's columns, which mgcv calls
the observed concurvity of the pair. It is adjusted for the number of those columns, since with few
rows any 20 of them reproduce much of anything.
"""

from typing import NamedTuple

import numpy as np

from multipen._input.data import Data
from multipen._model.additive_design import AdditiveDesign
from multipen._model.design import FEW_LEVELS
from multipen._model.terms import Tensor, Term
from multipen._model.terms.category import Category
from multipen._runtime.native import Array

NO_TERM = -1
# A variance below this share of the mean square is rounding. The same share is added to the
# diagonal of each term's columns, which may be dependent.
_ROUNDING = 1e-11


class Concurvity(NamedTuple):
    """By target and term. A term that is left out has NaN, and one with no stand-in `NO_TERM`."""

    shares: Array
    stand_ins: Array


def _parts(term: Term) -> tuple[Term, ...]:
    return term.margins if isinstance(term, Tensor) else (term,)


def _takes_part(term: Term) -> bool:
    """A category of many levels is left out, as its cost would grow with their square."""
    return not any(isinstance(part, Category) and part.width > FEW_LEVELS for part in _parts(term))


def _share_a_column(terms: list[Term]) -> Array:
    """For each pair. Such terms overlap by design, and their penalties tell them apart."""
    sources = np.array([(parts[0].source, parts[-1].source) for parts in map(_parts, terms)]).T
    return np.asarray((sources[:, None, :, None] == sources[None, :, None, :]).any(axis=(0, 1)))


def _effective_rows(data: Data) -> float:
    if data.frequencies is not None:
        return data.sample_size()
    return float(data.weights.sum() ** 2 / (data.weights @ data.weights))


def _explained(gram: Array, starts: Array, widths: Array, covariances: Array) -> Array:
    """By term and curve, the variance that the term's columns explain.

    `covariances` are those of each column with each curve. Terms of one width are solved together.
    """
    explained = np.empty((len(starts), covariances.shape[1]))
    for width in set(widths.tolist()):
        alike, diagonal = widths == width, np.arange(width)
        columns = starts[alike, None] + diagonal
        means, squares = gram[0, columns], gram[columns, columns]
        blocks = gram[columns[:, :, None], columns[:, None]] - means[:, :, None] * means[:, None]
        blocks[:, diagonal, diagonal] += _ROUNDING * squares + (squares <= 0)
        sides = covariances[columns]
        explained[alike] = (sides * np.linalg.solve(blocks, sides)).sum(axis=1)
    return explained


def concurvity(design: AdditiveDesign, data: Data, gram: Array, theta: Array) -> Concurvity:
    """`theta` is by target, class and column. The variances of a target's classes are summed."""
    shape = len(theta), len(design.terms)
    found = Concurvity(np.full(shape, np.nan), np.full(shape, NO_TERM))
    kept = [j for j, term in enumerate(design.terms) if _takes_part(term)]
    if not kept:
        return found
    columns = [design.columns[j] for j in kept]
    starts, widths = np.array([(own.start, own.stop - own.start) for own in columns]).T
    is_apart = ~_share_a_column([design.terms[j] for j in kept])
    n_rows = _effective_rows(data)
    spare = n_rows - 1 - widths[:, None]
    inflation, is_apart = (n_rows - 1) / np.maximum(spare, 1), is_apart & (spare >= 1)
    for target, fit in enumerate(theta):
        # By term, class and column: the mean product of the term's curve with that column.
        products = np.array([fit[:, own] @ gram[own] for own in columns])
        squares = np.array(
            [np.vdot(products[k][:, own], fit[:, own]) for k, own in enumerate(columns)]
        )
        means = products[..., :1]
        variances = squares - (means**2).sum(axis=(1, 2))
        varies = variances > _ROUNDING * squares
        covariances = (products - means * gram[0]).reshape(-1, len(gram)).T
        explained = _explained(gram, starts, widths, covariances)
        shares = explained.reshape(len(kept), len(kept), -1).sum(axis=2)
        shares /= np.where(varies, variances, 1)
        shares = (1 - (1 - shares) * inflation).clip(0, 1) * (is_apart & varies)
        found.shares[target, kept] = greatest = shares.max(axis=0)
        nearest = np.take(kept, shares.argmax(axis=0))
        found.stand_ins[target, kept] = np.where(greatest > 0, nearest, NO_TERM)
    return found
