"""The compiled core. Every CPU variant has this interface; the C++ headers hold the contracts."""

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import ArrayLike, NDArray

_Array = NDArray[Any]

class Gram:
    dense: _Array
    cross: _Array
    levels: _Array
    def __init__(self, dense: _Array, cross: _Array, levels: _Array, /) -> None: ...

class Covariance:
    dense: _Array
    loadings: _Array
    variances: _Array

class Moments:
    xx: Gram
    xy: _Array
    yy: _Array
    weight: float
    def __init__(self, xx: Gram, xy: _Array, yy: _Array, weight: float, /) -> None: ...

class Design:
    cols: int
    def moments(
        self, blocks: Sequence[_Array], weights: _Array, y: _Array, threads: int, /
    ) -> list[Moments]: ...
    def dense_columns(self, cols: _Array, /) -> _Array: ...
    def kernel(self, cols: _Array, /) -> _Array: ...
    def gram(self, weights: _Array, threads: int, /) -> Gram: ...
    def transpose_times(self, values: _Array, threads: int, /) -> _Array: ...
    def times(self, coefs: _Array, threads: int, /) -> _Array: ...

class NumberTerm:
    def __init__(self, source: int, centre: float, factor: float, /) -> None: ...

class CategoryTerm:
    def __init__(self, source: int, first_code: int, scales: _Array, /) -> None: ...

class SplineTerm:
    def __init__(
        self, basis: Basis, source: int, outer: Basis | None, outer_source: int, /
    ) -> None: ...

class Basis:
    origin: _Array
    rate: _Array
    powers: _Array
    transform: _Array
    values: _Array
    slopes: _Array
    def __init__(
        self,
        origin: _Array,
        rate: _Array,
        powers: _Array,
        transform: _Array,
        values: _Array,
        slopes: _Array,
        /,
    ) -> None: ...

class Penalty:
    def __init__(
        self,
        n_coefficients: int,
        n_parameters: int,
        coefficients: _Array,
        parameters: _Array,
        l1: _Array,
        l2: _Array,
        fixed: _Array,
        /,
    ) -> None: ...

class Model:
    def __init__(
        self,
        penalty: Penalty,
        intercept: bool,
        max_coef: float,
        tol: float,
        max_iter: int,
        gram_noise: float,
        l1_ratios: _Array,
    ) -> None: ...

class Response:
    def __init__(self, family: str, shape: float, y: _Array, /) -> None: ...
    def row_deviances(self, eta: _Array, /) -> _Array: ...
    def score(self, eta: _Array, train: _Array, held: _Array, /) -> float: ...
    def hessian_times(self, eta: _Array, weights: _Array, moves: _Array, /) -> _Array: ...
    def expand(
        self, target: int, eta: _Array, weights: _Array, /
    ) -> tuple[_Array, _Array, _Array]: ...

class RowSet:
    def __init__(self, rows: ArrayLike, portions: _Array, /) -> None: ...

class Split:
    def __init__(self, train: RowSet, validation: RowSet, /) -> None: ...

class BlockSplit:
    def __init__(self, train: ArrayLike, validation: ArrayLike, /) -> None: ...

class ExactTerm:
    def __init__(self, knots: _Array, knot_of: _Array, group: int, /) -> None: ...

class Rows:
    def __init__(
        self, design: Design, response: Response, weights: _Array, offset: _Array, start: _Array, /
    ) -> None: ...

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
    gap: float
    log_determinant: float
    determinant_gradient: _Array
    determinant_hessian: _Array
    edf: _Array

class Surface:
    def losses(
        self,
        lambdas: _Array,
        splits: ArrayLike,
        targets: ArrayLike,
        threads: int,
        progress: Callable[[int], None] | None,
        /,
        searches: bool = False,
    ) -> tuple[_Array, _Array]: ...
    def coefficients(
        self,
        lambdas: _Array,
        splits: ArrayLike,
        targets: ArrayLike,
        threads: int,
        /,
        searches: bool = False,
    ) -> tuple[_Array, _Array]: ...
    def derivatives(
        self,
        lambdas: _Array,
        splits: ArrayLike,
        weights: _Array,
        targets: ArrayLike,
        order: int,
        threads: int,
        /,
    ) -> Derivatives: ...
    def evidence(
        self, lambdas: _Array, split: int, targets: ArrayLike, order: int, threads: int, /
    ) -> Evidence: ...
    def entry(self, lambdas: _Array, split: int, targets: ArrayLike, threads: int, /) -> _Array: ...
    def signals(
        self, lambdas: _Array, split: int, targets: ArrayLike, threads: int, /
    ) -> _Array: ...
    def edf(self, lambdas: _Array, split: int, targets: ArrayLike, threads: int, /) -> _Array: ...
    def covariance(
        self, lambdas: _Array, split: int, targets: ArrayLike, threads: int, /
    ) -> Covariance: ...

def column_statistics(x: _Array, weights: _Array, threads: int) -> tuple[_Array, _Array]: ...
def dense_design(x: _Array, centre: _Array, factor: _Array, intercept: bool) -> Design: ...
def sparse_statistics(x: Any, weights: _Array, /) -> tuple[_Array, _Array]: ...
def sparse_design(x: Any, factor: _Array, intercept: bool, /) -> Design: ...
def table_design(
    x: _Array,
    terms: Sequence[NumberTerm | CategoryTerm | SplineTerm],
    intercept: bool,
    n_levels: int,
    threads: int,
) -> Design: ...
def linear_basis(centre: float, factor: float, /) -> Basis: ...
def category_basis(levels: int, /) -> Basis: ...
def spline_basis(knots: _Array, /) -> Basis: ...
def evaluate_curves(
    knots: _Array, values: _Array, slopes: _Array, x: _Array, threads: int, /
) -> _Array: ...
def walk_order(lambdas: _Array, /) -> _Array: ...
def gram_surface(
    form: str,
    model: Model,
    rows: Rows | None,
    splits: Sequence[BlockSplit],
    blocks: Sequence[Moments],
    block_rows: Sequence[RowSet],
    /,
) -> Surface: ...
def cox_log_hazards(y: _Array, eta: _Array, weights: _Array, /) -> _Array: ...
def row_surface(
    form: str,
    model: Model,
    rows: Rows | None,
    splits: Sequence[Split],
    terms: Sequence[ExactTerm],
    leave_one_out: bool,
    threads: int,
    /,
) -> Surface: ...
