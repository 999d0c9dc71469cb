"""The covariance of a fit's coefficients, in room that is linear in its eliminated levels."""

from typing import NamedTuple

import numpy as np

from multipen._runtime.native import Array, core


class Centred(NamedTuple):
    """The entries that a row's variance needs, for centred terms and the intercept beside them."""

    dense: Array
    # By level: its covariances with the dense coefficients, and its variance.
    cross: Array
    levels: Array


class Covariance(NamedTuple):
    """A level's error is its loadings times the dense coefficients', plus an independent one.

    So the dense coefficients move all of them along the columns of F = [I; loadings'].
    """

    dense: Array
    loadings: Array  # a column for each level
    variances: Array  # of the independent parts

    def scaled(self, factor: float) -> "Covariance":
        return Covariance(factor * self.dense, self.loadings, factor * self.variances)

    def diagonal(self) -> Array:
        shared = np.sum(self.dense @ self.loadings * self.loadings, axis=0)
        return np.concatenate([self.dense.diagonal(), shared + self.variances])

    def directions(self) -> Array:
        """F."""
        return np.vstack([np.eye(len(self.dense)), self.loadings.T])

    def project(self, gram: core.Gram) -> Array:
        """F'GF."""
        if not len(self.variances):
            return gram.dense
        half = self.loadings @ (gram.cross + self.loadings * gram.levels / 2).T
        return np.asarray(gram.dense + half + half.T)

    def project_diagonal(self, values: Array) -> Array:
        """F' diag(values) F."""
        own, levels = np.split(values, [len(self.dense)])
        return np.asarray(np.diag(own) + self.loadings * levels @ self.loadings.T)

    def centred(self, means: Array, *, has_level: bool) -> Centred:
        """`means` are those of the columns. Without a level of its own, the intercept is zero."""
        own, shares = np.split(means, [len(self.dense)])
        common, drifts = self.loadings @ shares, shares * self.variances
        intercept, drift = (own + common) * has_level, shares @ drifts
        loadings = self.loadings.T - common
        dense, cross = self.dense.copy(), loadings @ self.dense
        levels = np.sum(cross * loadings, axis=1) + self.variances - 2 * drifts + drift
        dense[0] = intercept @ dense
        dense[:, 0] = dense @ intercept
        dense[0, 0] += drift * has_level
        cross[:, 0] = cross @ intercept + (drifts - drift) * has_level
        return Centred(dense, cross, levels)
