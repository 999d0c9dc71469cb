"""The layouts of the state that a pickle holds, and the steps from each layout to the next."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np

from multipen._estimators.concurvity import NO_TERM
from multipen._input.feature_groups import UNPENALIZED
from multipen._input.levels import plain

FORMAT_VERSION = 2

# The arguments that came after the first release, each with the value that keeps the behaviour of
# a model that was stored without it. A model takes those that its class has, fitted or not.
_LATER_ARGUMENTS: dict[str, Any] = {
    "offset_column": None,
    "power": 1.5,
    "shape": None,
    "criterion": "cv",
    "frequency_weights": False,
    "slope_penalty": 0.0,
    "cyclic": None,
    "interactions": None,
    "select": False,
}


def _from_format_1(state: dict[str, Any]) -> None:
    """What format 1 did not record of the training rows is NaN, or None."""
    categories = {j: list(map(plain, levels)) for j, levels in state["categories_"].items()}
    is_additive = "knots_" in state
    # With shares of zero, a new level adds nothing to a linear model's prediction, as it did.
    share = np.nan if is_additive else 0.0
    state.update(
        categories_=categories,
        level_shares_={j: np.full(len(levels), share) for j, levels in categories.items()},
        time_columns_={},
        offset_position_=None,
        other_names_in_=None,
    )
    if is_additive:
        none = np.full_like(state["term_groups_"], UNPENALIZED)
        state.update(line_groups_=none, second_groups_=none.copy(), margins_=[])
        for name in ("term_deviations_", "concurvity_"):
            state[name] = np.full_like(state["edf_"], np.nan)
        for name in ("deviance_explained_", "residual_df_"):
            state[name] = np.full(np.shape(state["intercept_"]), np.nan)[()]
        *targets, size = state["covariance_"].shape[:-1]
        state["level_covariances_"] = np.empty((*targets, 0, size))
        state["level_variances_"] = np.empty((*targets, 0))
        state["stand_ins_"] = np.full(np.shape(state["edf_"]), NO_TERM)
    else:
        state["coef_deviations_"] = np.full(len(state["coef_groups_"]), np.nan)
    if "cv_loss_" not in state:
        return
    state.update(
        has_row_groups_=None,
        rows_correlated_=False,
        log_lambda_std_=np.full_like(state["lambdas_"], np.nan),
        signal_shares_=np.full_like(state["edf_"], np.nan),
    )
    if is_additive:
        state["slope_penalty_"] = 0.0
    else:
        state["l1_ratio_"] = np.full(np.shape(state["intercept_"]), state.get("l1_ratio", 0.0))[()]


# Each step changes the fitted state of its format, in place, into that of the next.
_STEPS: dict[int, Callable[[dict[str, Any]], None]] = {1: _from_format_1}


def upgrade(model: Any) -> None:
    """Brings a model that has just been unpickled up to the present format."""
    state = vars(model)
    for name in _LATER_ARGUMENTS.keys() & {field.name for field in fields(model)}:
        state.setdefault(name, _LATER_ARGUMENTS[name])
    version = state.get("format_version_", FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"this {type(model).__name__} was stored in format {version}, and this release of "
            f"multipen reads up to format {FORMAT_VERSION}; upgrade multipen"
        )
    for older in range(version, FORMAT_VERSION):
        _STEPS[older](state)
        state["format_version_"] = older + 1
