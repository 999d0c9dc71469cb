"""Ridge, elastic-net and additive models with many tuned penalties."""

from importlib import import_module
from types import ModuleType

from multipen import bounds
from multipen._estimators.bands import Band
from multipen._estimators.given import Path
from multipen._estimators.summary import Summary
from multipen._reports.importance import GroupImportance, group_importance
from multipen._reports.oracle import OracleBound, oracle_bound
from multipen._reports.tuning_cost import TuningCost, tuning_cost
from multipen._runtime.native import CPU_VARIANT
from multipen.additive import (
    AdditiveSpline,
    AdditiveSplineClassifier,
    AdditiveSplineClassifierCV,
    AdditiveSplineCV,
)
from multipen.linear import (
    MultiGroupElasticNet,
    MultiGroupElasticNetCV,
    MultiGroupLogistic,
    MultiGroupLogisticCV,
    MultiGroupRidge,
    MultiGroupRidgeCV,
)
from multipen.surface import ValidationSurface
from multipen.survival import AdditiveSplineCox, AdditiveSplineCoxCV, MultiGroupCox, MultiGroupCoxCV

__version__ = "0.2.0"

__all__ = [
    "CPU_VARIANT",
    "AdditiveSpline",
    "AdditiveSplineCV",
    "AdditiveSplineClassifier",
    "AdditiveSplineClassifierCV",
    "AdditiveSplineCox",
    "AdditiveSplineCoxCV",
    "Band",
    "GroupImportance",
    "MultiGroupCox",
    "MultiGroupCoxCV",
    "MultiGroupElasticNet",
    "MultiGroupElasticNetCV",
    "MultiGroupLogistic",
    "MultiGroupLogisticCV",
    "MultiGroupRidge",
    "MultiGroupRidgeCV",
    "OracleBound",
    "Path",
    "Summary",
    "TuningCost",
    "ValidationSurface",
    "bounds",
    "group_importance",
    "oracle_bound",
    "tuning_cost",
]


def __getattr__(name: str) -> ModuleType:
    """Loads `multipen.plot`, and with it matplotlib, on first use."""
    if name == "plot":
        return import_module("multipen.plot")
    raise AttributeError(f"module 'multipen' has no attribute {name!r}")
