"""Concurvity: how much of a fitted term another term could reproduce.

It is the R² of a term's values over the training rows on another term's columns, which mgcv calls
the observed concurvity of the pair. It is adjusted for the number of those columns, since with few
rows any 20 of them reproduce much of anything.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs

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


def _takes_part(parts: tuple[Term, ...]) -> bool:
    """A category of many levels is left out, as its cost would grow with their square."""
    return not any(type(part) is Category and len(part.knots) > FEW_LEVELS for part in parts)


def _are_apart(terms: list[tuple[Term, ...]]) -> Array:
    """For each pair. Terms that share a column overlap by design, and their penalties part them."""
    sources = np.array([parts[end].source for end in (0, -1) for parts in terms])
    return np.asarray((sources[:, None] != sources).reshape(2, len(terms), 2, -1).all(axis=(0, 2)))


def _effective_rows(data: Data) -> float:
    if data.frequencies is not None:
        return data.sample_size()
    return float(data.weights.sum() ** 2 / (data.weights @ data.weights))


def _explained(gram: Array, columns: list[slice], covariances: Array) -> Array:
    """By term and curve, the variance that the term's columns explain.

    `covariances` are those of each column with each curve. Terms of one width are set up together.
    """
    by_width: dict[int, list[int]] = {}
    for k, own in enumerate(columns):
        by_width.setdefault(own.stop - own.start, []).append(k)
    explained = np.empty((len(columns), covariances.shape[1]))
    for width, alike in by_width.items():
        owns = [columns[k] for k in alike]
        blocks = np.array([gram[own, own] for own in owns])
        at = np.add.outer([own.start for own in owns], np.arange(width))
        means, sides = gram[0].take(at), covariances.take(at, axis=0)
        squares = blocks.reshape(len(owns), -1)[:, :: width + 1]
        squares += _ROUNDING * squares + (squares <= 0)
        blocks -= np.einsum("ki,kj->kij", means, means)
        pairs = zip(blocks, sides, strict=True)
        whitened = np.array([dtrtrs(dpotrf(block.T)[0], side, trans=1)[0] for block, side in pairs])
        explained[alike] = np.einsum("kic,kic->kc", whitened, whitened)
    return explained


def _shares(gram: Array, columns: list[slice], fit: Array) -> Array:
    """The R² of each term's curves, along the second axis, on each term's columns."""
    size = len(columns)
    # For each term and class, the mean product of its curve with each column.
    products = np.array([fit[:, own].dot(gram[own]) for own in columns]).reshape(-1, len(gram))
    means = products[:, 0]
    explained = _explained(gram, columns, products.T - gram[0, :, None] * means)
    explained = explained.reshape(size, size, -1).sum(axis=2)
    # A term's own columns explain all of its variance.
    variances = explained.diagonal()
    varies = variances > _ROUNDING * np.square(means).reshape(size, -1).sum(axis=1)
    return np.asarray(explained / np.where(varies, variances, np.inf))


def concurvity(design: AdditiveDesign, data: Data, gram: Array, theta: Array) -> Concurvity:
    """`theta` is by target, class and column. The variances of a target's classes are summed."""
    shape = len(theta), len(design.terms)
    found = Concurvity(np.full(shape, np.nan), np.full(shape, NO_TERM))
    terms = {j: parts for j, parts in enumerate(map(_parts, design.terms)) if _takes_part(parts)}
    if not terms:
        return found
    kept, columns = np.array(list(terms)), [design.columns[j] for j in terms]
    # What each term's columns explain of pure noise.
    chance = np.array([[own.stop - own.start] for own in columns]) / max(
        _effective_rows(data) - 1, 1
    )
    factors = _are_apart(list(terms.values())) / np.where(chance < 1, 1 - chance, np.inf)
    for target, fit in enumerate(theta):
        shares = (_shares(gram, columns, fit) - chance) * factors
        found.shares[target, kept] = greatest = np.minimum(shares.max(axis=0, initial=0), 1)
        found.stand_ins[target, kept] = np.where(greatest > 0, kept[shares.argmax(axis=0)], NO_TERM)
    return found
