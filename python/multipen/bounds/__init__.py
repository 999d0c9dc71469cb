"""The bounds of Feng and Simon (arXiv:1903.12297), and two that need only the data.

`lipschitz_factor` and `grid_certificate` have exact constants. The theorems' constants are not
known, so the functions for them take the constants as arguments, and give rates.
"""

from multipen.bounds._certificate import expected_excess, grid_certificate
from multipen.bounds._cross_validation import (
    convex_loss_remainder,
    cv_remainder,
    lipschitz_complexity,
    lipschitz_conjugate,
    tail_weight,
    thresholded_net_k0,
    thresholded_net_remainder,
    thresholded_net_sigma0,
    thresholded_net_tail_weight,
)
from multipen.bounds._entropy import entropy_integral, metric_entropy
from multipen.bounds._lipschitz import lipschitz_factor
from multipen.bounds._orlicz import orlicz_norm
from multipen.bounds._published import (
    elastic_net_factor,
    nonparametric_factor,
    parametric_factor,
    ridge_factor,
    sobolev_kernel,
    spline_factor,
    thresholded_net_factor,
)
from multipen.bounds._single_split import (
    affordable_penalties,
    entropy_remainder,
    split_remainder,
    split_tail_probability,
)

__all__ = [
    "affordable_penalties",
    "convex_loss_remainder",
    "cv_remainder",
    "elastic_net_factor",
    "entropy_integral",
    "entropy_remainder",
    "expected_excess",
    "grid_certificate",
    "lipschitz_complexity",
    "lipschitz_conjugate",
    "lipschitz_factor",
    "metric_entropy",
    "nonparametric_factor",
    "orlicz_norm",
    "parametric_factor",
    "ridge_factor",
    "sobolev_kernel",
    "spline_factor",
    "split_remainder",
    "split_tail_probability",
    "tail_weight",
    "thresholded_net_factor",
    "thresholded_net_k0",
    "thresholded_net_remainder",
    "thresholded_net_sigma0",
    "thresholded_net_tail_weight",
]
