"""What all the estimators share. Their parameters are dataclass fields."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from multipen._backend.evaluator import Evaluator
from multipen._backend.infinite import solvable, zero_switched_off
from multipen._backend.problem import Problem
from multipen._backend.separation import is_separated
from multipen._backend.status import Status
from multipen._estimators.importances import level_shares
from multipen._estimators.stored import FORMAT_VERSION
from multipen._input import chunks
from multipen._input.checks import check_offset, is_integer, require
from multipen._input.data import Data
from multipen._input.splits import make_splits, no_splits
from multipen._input.table import Table, is_chunked, read_table
from multipen._model.design import Design
from multipen._model.families import Family
from multipen._model.penalty import Settings
from multipen._runtime.native import Array

DEFAULT_FOLDS = 5


def _alike_rows(lambdas: Array, joint: bool) -> list[Array]:
    """The targets, grouped by equal penalties if such targets can share a factorisation."""
    groups: dict[Any, list[int]] = {}
    for target, row in enumerate(lambdas):
        groups.setdefault(row.tobytes() if joint else target, []).append(target)
    return [np.array(targets) for targets in groups.values()]


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(BaseEstimator, ABC):  # type: ignore[misc]
    n_jobs: int | None = None

    @abstractmethod
    def _family(self) -> Family: ...

    @abstractmethod
    def _design(self, data: Data) -> Design: ...

    @abstractmethod
    def _settings(self) -> Settings: ...

    @abstractmethod
    def _coefficients(self, evaluator: Evaluator, theta: Array) -> dict[str, Array]:
        """`coef_`, `intercept_` and the like, over the leading axes of `theta`."""

    @abstractmethod
    def _layout(self, evaluator: Evaluator) -> dict[str, Any]:
        """The fitted attributes that say what the coefficients are, `coef_groups_` among them."""

    @abstractmethod
    def _by_target(self, evaluator: Evaluator, lambdas: Array, targets: Array) -> dict[str, Array]:
        """Further fitted attributes of some targets that share their penalties, a row each."""

    @abstractmethod
    def _linear_predictor(self, table: Table) -> Any:
        """A column per target, without the offset."""

    @abstractmethod
    def _importances(self) -> Array:
        """The standard deviation of each predictor's part of the linear predictor."""

    def _takes_chunks(self) -> bool:
        return False

    def _default_cv(self, problem: Problem) -> Any:
        return DEFAULT_FOLDS

    def _read(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Data:
        return self._family().read(X, y, sample_weight, offset)

    def _problem(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, groups: Any = None, cv: Any = 1
    ) -> Problem:
        """The problem of a fit to all rows. `cv` says how they will be split later."""
        family, settings = self._family(), self._settings()
        if is_chunked(X):
            chunks.require_reducible(X, self._takes_chunks(), DEFAULT_FOLDS if cv is None else cv)
        usable = self.n_jobs is None or (is_integer(self.n_jobs) and self.n_jobs != 0)
        require(usable, "n_jobs", self.n_jobs, "None or a non-zero integer")
        data = self._read(X, y, sample_weight, offset).in_groups(groups)
        family.require_fit(data, slice(None), "among the rows with weight")
        design = self._design(data)
        return Problem(data, family, design, settings, no_splits(data.n_rows), self.n_jobs)

    def _validated(self, problem: Problem, cv: Any, seed: Any) -> Evaluator:
        splits = make_splits(self._default_cv(problem) if cv is None else cv, problem.data, seed)
        return Evaluator(problem.split(splits))

    def _fitted_state(
        self, evaluator: Evaluator, lambdas: Array, splits: Array | None = None
    ) -> tuple[dict[str, Any], Status]:
        """The attributes of the fit at a row of `lambdas` per target."""
        problem, data = evaluator.problem, evaluator.problem.data
        parts, status = [], Status()
        order = _alike_rows(lambdas, evaluator.shares_solves)
        for targets in order:
            point = solvable(lambdas[targets[0]])
            fits = evaluator.fits(point[None], targets, splits)
            zero_switched_off(fits.theta, problem.design.penalty, lambdas[targets[:1]])
            parts.append(
                self._coefficients(evaluator, fits.theta[0])
                | {"gap_": np.repeat(fits.gaps, len(targets))}
                | self._by_target(evaluator, point, targets)
            )
            status |= fits.status
        position = np.argsort(np.concatenate(order))
        state = {key: np.concatenate([part[key] for part in parts])[position] for key in parts[0]}
        state["lambdas_"] = lambdas.copy()
        fitted: dict[str, Any] = state if data.is_2d else {k: v[0] for k, v in state.items()}
        fitted |= self._layout(evaluator)
        names = data.table.names
        if names is not None and all(isinstance(name, str) for name in names):
            fitted["feature_names_in_"] = np.array(names, dtype=object)
        if data.response.classes is not None:
            fitted["classes_"] = data.response.classes
            status |= Status(separated=is_separated(problem, lambdas[0], fits.theta[0, 0]))
        fitted.update(
            feature_groups_=list(problem.design.labels),
            categories_=data.table.categories,
            level_shares_=level_shares(data),
            n_features_in_=data.table.n_columns,
            n_samples_=data.n_rows,
            family_=problem.family.name,
            on_grid_=getattr(self, "grid", None) is not None,
            has_offset_=data.offset is not None,
            format_version_=FORMAT_VERSION,
        )
        return fitted, status

    def _replace_fit(self, state: dict[str, Any]) -> Self:
        """The last step of a fit, so that a failure leaves any earlier one as it was."""
        for name in [key for key in vars(self) if key.endswith("_") and not key.startswith("_")]:
            delattr(self, name)
        self.__dict__.update(state)
        return self

    def _require_fitted(self) -> None:
        if "coef_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")

    @property
    def _n_predictors(self) -> int:
        return int(self.n_features_in_)

    @property
    def feature_importances_(self) -> Array:
        """For each column of X, the standard deviation of its part of the linear predictor."""
        self._require_fitted()
        return self._importances()

    def _new_table(self, X: Any) -> Table:
        self._require_fitted()
        known = getattr(self, "feature_names_in_", None)
        # Before 1.9, scikit-learn reads the names of pandas frames alone.
        if known is not None and hasattr(X, "columns") and not hasattr(X, "iloc"):
            for theirs, ours in zip_longest(X.columns, known):
                if theirs != ours:
                    raise ValueError(
                        "The feature names should match those that were passed during fit, in "
                        f"order; X has {theirs!r} in place of {ours!r}"
                    )
        elif hasattr(X, "columns") or (known is not None and np.ndim(X) == 2):
            validate_data(self, X, reset=False, skip_check_array=True)
        table = read_table(X, self.categories_)
        if table.n_columns != self.n_features_in_:
            raise ValueError(
                f"X has {table.n_columns} features, but {type(self).__name__} "
                f"is expecting {self.n_features_in_} features as input"
            )
        return table

    def _eta(self, X: Any, offset: Any) -> Any:
        table = self._new_table(X)
        if offset is None and self.has_offset_:
            raise ValueError("the model was fitted with an offset, so pass offset here too")
        eta = self._linear_predictor(table)
        if is_chunked(offset):
            eta = eta + (offset if offset.ndim == 2 else offset[:, None])
        elif offset is not None:
            eta = eta + check_offset(offset, *eta.shape)
        return eta if self.coef_.ndim == 2 else eta[:, 0]
