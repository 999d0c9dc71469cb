"""The compiled core. Every CPU variant has this interface; the C++ headers hold the contracts."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

from numpy.typing import ArrayLike, NDArray

_Array = NDArray[Any]

class Family(Enum):
    gaussian = 0
    binomial = 1
    poisson = 2

class Form(Enum):
    gram_ridge = 0
    gram_net = 1
    row_net = 2
    primal = 3
    kernel = 4
    backfit = 5

class Moments:
    xx: _Array
    xy: _Array
    yy: _Array
    weight: float
    def __init__(self, xx: _Array, xy: _Array, yy: _Array, weight: float, /) -> None: ...

class Design:
    cols: int
    def moments(
        self, blocks: Sequence[_Array], weights: _Array, y: _Array, threads: int, /
    ) -> list[Moments]: ...
    def dense_columns(self, cols: _Array, /) -> _Array: ...
    def times(self, coefs: _Array, threads: int, /) -> _Array: ...

class Term:
    values: _Array
    slopes: _Array

class Model:
    def __init__(
        self,
        groups: _Array,
        n_groups: int,
        family: Family,
        intercept: bool,
        l1_ratio: float,
        max_coef: float,
        tol: float,
        max_iter: int,
        gram_noise: float,
    ) -> None: ...

class Split:
    def __init__(self, train: ArrayLike, validation: ArrayLike, /) -> None: ...

class ExactTerm:
    def __init__(self, knots: _Array, knot_of: _Array, group: int, /) -> None: ...

class Rows:
    def __init__(self, design: Design, y: _Array, weights: _Array, offset: _Array, /) -> None: ...

class Derivatives:
    losses: _Array
    gradient: _Array
    hessian: _Array
    entry: _Array
    gap: float

class Evidence:
    misfit: _Array
    misfit_gradient: _Array
    misfit_hessian: _Array
    penalty: _Array
    pearson: _Array
    log_determinant: float
    determinant_gradient: _Array
    determinant_hessian: _Array
    freedom: _Array

class Surface:
    def sweep(
        self,
        lambdas: _Array,
        splits: ArrayLike,
        targets: ArrayLike,
        coefficients: bool,
        average: bool,
        threads: int,
        progress: Callable[[int], None] | None,
        /,
    ) -> tuple[_Array, _Array]: ...
    def derivatives(
        self,
        lambdas: _Array,
        splits: ArrayLike,
        weights: _Array,
        targets: ArrayLike,
        second: bool,
        threads: int,
        /,
    ) -> Derivatives: ...
    def evidence(
        self, lambdas: _Array, split: int, targets: ArrayLike, order: int, threads: int, /
    ) -> Evidence: ...
    def entry(self, lambdas: _Array, split: int, targets: ArrayLike, threads: int, /) -> _Array: ...
    def freedom(
        self, lambdas: _Array, split: int, targets: ArrayLike, threads: int, /
    ) -> _Array: ...
    def covariance(
        self, lambdas: _Array, split: int, targets: ArrayLike, threads: int, /
    ) -> _Array: ...

def column_statistics(x: _Array, weights: _Array, threads: int) -> tuple[_Array, _Array]: ...
def dense_design(x: _Array, centre: _Array, factor: _Array, intercept: bool) -> Design: ...
def sparse_design(rows: int, starts: _Array, indices: _Array, values: _Array, /) -> Design: ...
def additive_design(x: _Array, terms: Sequence[Term], sources: ArrayLike) -> Design: ...
def linear_term(centre: float, factor: float, /) -> Term: ...
def category_term(levels: int, /) -> Term: ...
def spline_term(knots: _Array, /) -> Term: ...
def evaluate_curves(
    knots: _Array, values: _Array, slopes: _Array, x: _Array, threads: int, /
) -> _Array: ...
def descent_step(
    gradient: _Array, hessian: _Array, radius: float, discount: float, /
) -> _Array: ...
def walk_order(lambdas: _Array, /) -> _Array: ...
def gram_surface(
    form: Form,
    model: Model,
    rows: Rows | None,
    splits: Sequence[Split],
    blocks: Sequence[Moments],
    block_rows: Sequence[_Array],
    /,
) -> Surface: ...
def row_surface(
    form: Form,
    model: Model,
    rows: Rows | None,
    splits: Sequence[Split],
    terms: Sequence[ExactTerm],
    leave_one_out: bool,
    threads: int,
    /,
) -> Surface: ...
