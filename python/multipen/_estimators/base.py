"""What all the estimators share. Their parameters are dataclass fields."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from operator import length_hint
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from multipen._backend.diagnosis import Diagnosis
from multipen._backend.evaluator import Evaluator, Fits
from multipen._backend.infinite import solvable, zero_switched_off
from multipen._backend.problem import Problem
from multipen._backend.shape import with_validated_shape
from multipen._backend.status import Status
from multipen._estimators.columns import column_state, read_new
from multipen._estimators.stored import FORMAT_VERSION, upgrade
from multipen._input import chunks
from multipen._input.checks import check_length, is_integer, require
from multipen._input.data import Data
from multipen._input.frames import require_same_order
from multipen._input.offsets import check_new_offset, check_offset, find_offset_column, split_offset
from multipen._input.splits import make_splits, no_splits
from multipen._input.table import Table, is_chunked, read_table
from multipen._model.design import Design
from multipen._model.families import FAMILIES, Family
from multipen._model.penalty import Settings
from multipen._runtime.native import Array

DEFAULT_FOLDS = 5


def _require_row_groups(groups: Any, data: Data) -> None:
    """Refuses the groups of X's columns, given in place of those of its rows."""
    size = length_hint(groups) if getattr(groups, "ndim", 1) == 1 else 0
    by_column = size in (data.table.n_columns, data.table.n_given) and size != data.n_rows
    if by_column or isinstance(groups, Mapping):
        raise ValueError(
            f"groups in fit takes a label for each of the {data.n_rows} rows, and keeps equal ones "
            "in the same fold; to give groups of columns a penalty each, set feature_groups"
        )


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(BaseEstimator, ABC):  # type: ignore[misc]
    offset_column: Any = None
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
    def _by_target(
        self, evaluator: Evaluator, lambdas: Array, targets: Array, fits: Fits
    ) -> dict[str, Array]:
        """Further fitted attributes of some targets that share their penalties, a row each."""

    @abstractmethod
    def _linear_predictor(self, table: Table) -> Any:
        """A column per target, without the offset."""

    @abstractmethod
    def _importances(self) -> Array:
        """The standard deviation of each predictor's part of the linear predictor."""

    @abstractmethod
    def _outcome_state(self, evaluator: Evaluator, theta: Array) -> dict[str, Any]:
        """The fitted attributes that describe y. `theta` is the fit, if y is one target."""

    def _takes_chunks(self) -> bool:
        return False

    def _default_cv(self, problem: Problem) -> Any:
        return DEFAULT_FOLDS

    def _read(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Data:
        if self.offset_column is not None:
            table = read_table(X)
            X, offset = split_offset(table, find_offset_column(table, self.offset_column), offset)
        return self._family().read(X, y, sample_weight, offset)

    def _problem(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, groups: Any = None, cv: Any = 1
    ) -> Problem:
        """The problem of a fit to all rows. `cv` says how they will be split later."""
        problem = self._problem_as_given(X, y, sample_weight, offset, groups, cv)
        return with_validated_shape(problem) if problem.family.lacks_shape else problem

    def _problem_as_given(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, groups: Any = None, cv: Any = 1
    ) -> Problem:
        """Its family may still lack its shape."""
        family, settings = self._family(), self._settings()
        if is_chunked(X):
            chunks.require_reducible(X, self._takes_chunks(), DEFAULT_FOLDS if cv is None else cv)
        usable = self.n_jobs is None or (is_integer(self.n_jobs) and self.n_jobs != 0)
        require(usable, "n_jobs", self.n_jobs, "None or a non-zero integer")
        data = self._read(X, y, sample_weight, offset)
        require_same_order(X, y=y, sample_weight=sample_weight, offset=offset, groups=groups)
        _require_row_groups(groups, data)
        data = data.in_groups(groups)
        family = family.suited_to(data)
        if family.n_predictors > 1 and settings.max_coef < np.inf:
            raise ValueError(f"max_coef needs two classes, and y has {family.n_predictors}")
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
        state: dict[str, Array] = {}
        status, diagnosis = Status(), Diagnosis(evaluator)
        for targets, fits in evaluator.target_fits(solvable(lambdas), evaluator.targets, splits):
            point = solvable(lambdas[targets[0]])
            zero_switched_off(fits.theta, problem.design.penalty, lambdas[targets[:1]])
            part = (
                self._coefficients(evaluator, fits.theta[0])
                | {"gap_": np.repeat(fits.gaps, len(targets))}
                | self._by_target(evaluator, point, targets, fits)
            )
            for key, values in part.items():
                # Several classes make up one target.
                values = values[None] if len(values) > len(targets) else values
                if len(targets) == len(lambdas):
                    state[key] = values
                    continue
                if key not in state:
                    state[key] = np.empty((len(lambdas), *values.shape[1:]), values.dtype)
                state[key][targets] = values
            status |= fits.status
            diagnosis.check(point, fits.theta[0])
        state["lambdas_"] = lambdas.copy()
        fitted: dict[str, Any] = state if data.is_2d else {k: v[0] for k, v in state.items()}
        fitted |= self._layout(evaluator)
        fitted |= column_state(data)
        fitted |= self._outcome_state(evaluator, fits.theta[0])
        fitted.update(
            feature_groups_=list(problem.design.labels),
            n_samples_=data.n_rows,
            family_=problem.family.name,
            on_grid_=getattr(self, "grid", None) is not None,
            has_offset_=data.offset is not None,
            format_version_=FORMAT_VERSION,
        )
        return fitted, status | diagnosis.status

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
        """The columns of X, apart from any offset column."""
        return int(self.n_features_in_) - (self.offset_position_ is not None)

    @property
    def feature_importances_(self) -> Array:
        """For each column of X, the standard deviation of its part of the linear predictor."""
        self._require_fitted()
        importances, position = self._importances(), self.offset_position_
        return importances if position is None else np.insert(importances, position, 0, axis=-1)

    def _new_table(self, X: Any) -> Table:
        self._require_fitted()
        return read_new(self, X, None)[0]

    def _eta(self, X: Any, offset: Any, weights: Array | None = None) -> Any:
        """The linear predictor. With `weights`, a row that has none may have any offset."""
        self._require_fitted()
        table, values = read_new(self, X, offset)
        if values is None and self.has_offset_:
            raise ValueError(
                "the model was fitted with an offset, so pass offset here too; for scikit-learn's "
                "scorers and tools, put it in X and set offset_column"
            )
        if values is not None and len(getattr(self, "classes_", ())) > 2:
            raise ValueError(f"an offset needs two classes, and the model has {len(self.classes_)}")
        eta = self._linear_predictor(table)
        if values is not None:
            require_same_order(X, offset=offset)
            if weights is not None:
                check_length("sample_weight", weights, len(eta))
                values = check_offset(values, weights, eta.shape[1], table.offset_name)
            has_floor = not FAMILIES[self.family_].is_least_squares
            eta = eta + check_new_offset(
                values, eta, table.offset_name, allows_no_exposure=has_floor
            )
        return eta if self.coef_.ndim == 2 else eta[:, 0]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        upgrade(self)
