"""Numbers and names the penalties of an additive model's terms."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from multipen._input.feature_groups import UNPENALIZED
from multipen._model.penalty import Penalty
from multipen._model.terms import Tensor, Term
from multipen._runtime.native import Array


@dataclass(frozen=True)
class Parameters:
    """Those of all the terms come first, and then those of their lines."""

    labels: list[Any]
    # By term: one, or one for each margin, or none.
    own: list[list[int]]
    # By term: that of the columns which its own leave free, or UNPENALIZED.
    lines: Array

    @classmethod
    def of(cls, terms: list[Term], names: list[Any], free: set[int], *, select: bool) -> Self:
        """The terms at the positions in `free` have no penalty."""
        labels: list[Any] = []
        own = []
        for j, (term, name) in enumerate(zip(terms, names, strict=True)):
            new = [] if j in free else [name]
            if isinstance(term, Tensor):
                new = [f"{name} ({names[margin.source]})" for margin in term.margins]
            own.append(list(range(len(labels), len(labels) + len(new))))
            labels += new
        lines = np.full(len(terms), UNPENALIZED)
        for j, term in enumerate(terms):
            if select and own[j] and not term.penalty_factors.all():
                lines[j] = len(labels)
                labels.append(f"{names[j]} (line)")
        return cls(labels, own, lines)

    @property
    def first(self) -> Array:
        return np.array([own[0] if own else UNPENALIZED for own in self.own])

    @property
    def second(self) -> Array:
        return np.array([own[1] if len(own) > 1 else UNPENALIZED for own in self.own])

    def rests_on(self, terms: list[Term]) -> list[list[int]]:
        """For each parameter, those of the columns that its term is made of."""
        needs: dict[int, list[int]] = {}
        for term, own, line in zip(terms, self.own, self.lines.tolist(), strict=True):
            parts = term.margins if isinstance(term, Tensor) else [term]
            needed = [k for part in parts for k in self.own[part.source]]
            needs |= dict.fromkeys([*own, line], needed)
        return [needs[k] for k in range(len(self.labels))]

    def penalty(self, terms: list[Term], fixed: list[float], order: list[int]) -> Penalty:
        """On an intercept and the terms' columns, in `order`. `fixed` weighs each term's line."""
        owners, factors, lines = [np.full((1, 2), UNPENALIZED)], [np.zeros((1, 2))], [np.zeros(1)]
        for j in order:
            term, own, line, weight = terms[j], self.own[j], self.lines[j], fixed[j]
            # No coefficient has more than two parameters.
            parameters, parts = np.full((term.width, 2), UNPENALIZED), np.zeros((term.width, 2))
            for i, (k, values) in enumerate(zip(own, term.parameter_factors, strict=False)):
                parameters[:, i], parts[:, i] = k, values
            free = term.penalty_factors == 0
            if line != UNPENALIZED:
                parameters[free, 0], parts[free, 0] = line, 1
            owners.append(parameters)
            factors.append(parts)
            lines.append(free * (weight if own else 0.0))
        parts, weights = np.concatenate(factors), np.concatenate(lines)
        entries = np.nonzero(parts)
        return Penalty(
            self.labels,
            len(parts),
            entries[0],
            np.concatenate(owners)[entries],
            parts[entries],
            weights if weights.any() else np.empty(0),
        )
