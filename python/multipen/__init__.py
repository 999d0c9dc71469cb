"""Ridge, elastic-net and additive models with many tuned penalties."""

from multipen._additive_model import Band
from multipen._estimator import Path
from multipen._native import CPU_VARIANT
from multipen._summary import Summary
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

__version__ = "0.1.0"

__all__ = [
    "CPU_VARIANT",
    "AdditiveSpline",
    "AdditiveSplineCV",
    "AdditiveSplineClassifier",
    "AdditiveSplineClassifierCV",
    "Band",
    "MultiGroupElasticNet",
    "MultiGroupElasticNetCV",
    "MultiGroupLogistic",
    "MultiGroupLogisticCV",
    "MultiGroupRidge",
    "MultiGroupRidgeCV",
    "Path",
    "Summary",
    "ValidationSurface",
]
