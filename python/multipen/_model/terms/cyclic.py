"""A periodic cubic spline, with its knots evenly spaced around the cycle."""

from dataclasses import replace
from typing import Self

import numpy as np

from multipen._model.terms.base import OFF_EDF, Column, Term
from multipen._runtime.native import Array, core

# The four B-splines on a piece between even knots. Column d holds the coefficients of t^d.
_POWERS = np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]]) / 6


def _waves(n_pieces: int) -> Array:
    """The B-spline coefficients of the sines and cosines of unit roughness, on a cycle of one.

    On even knots the roughness is circulant, so these diagonalise it.
    """
    order = np.arange(1, n_pieces)
    angles = 2 * np.pi * ((order + 1) // 2) / n_pieces
    phases = np.outer(np.arange(n_pieces + 3), angles)
    waves = np.where(order % 2, np.cos(phases), np.sin(phases))
    bend, mass = (2 * np.sin(angles / 2)) ** 4, (2 + np.cos(angles)) / 3
    roughness = n_pieces**3 * bend * mass * np.sum(waves[:n_pieces] ** 2, axis=0)
    return np.asarray(waves / np.sqrt(roughness))


def _folded(values: Array, knots: Array) -> Array:
    return np.asarray(knots[0] + (values - knots[0]) % (knots[-1] - knots[0]))


class Cyclic(Term):
    """Its first and last knots are the same point of the cycle."""

    kind, rank = "cyclic", 15
    bends = True

    @classmethod
    def learn(cls, column: Column) -> Self | None:
        if column.cycle is None or column.n_knots is None:
            return None
        knots = np.linspace(*column.cycle, column.n_knots)
        return cls(column.source, knots, len(replace(column, x=_folded(column.x, knots)).distinct))

    @property
    def penalty_factors(self) -> Array:
        return np.ones(len(self.knots) - 2)

    def basis(self) -> core.Basis:
        n_pieces = len(self.knots) - 1
        waves, rate = _waves(n_pieces), n_pieces * self.unit
        values = (waves[:-2] + 4 * waves[1:-1] + waves[2:]) / 6
        slopes = (waves[2:] - waves[:-2]) * rate / 2
        rates, powers = np.full(n_pieces, rate), np.tile(_POWERS, n_pieces)
        return core.Basis(self.knots[:-1], rates, powers, waves, values, slopes)

    def positions(self, x: Array) -> Array:
        return _folded(x[:, self.source], self.knots)

    def remark(self, edf: float) -> str:
        return "in effect off" if edf < OFF_EDF else ""
