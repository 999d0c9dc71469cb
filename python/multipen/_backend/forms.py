"""Chooses the solver's form from the shape of the problem."""

from enum import StrEnum, auto

import numpy as np

from multipen._backend.problem import Problem
from multipen._input import chunks
from multipen._input.table import is_chunked
from multipen._model.design import Design

# Several exact splines are solved in kernel form up to this many rows, and backfitted beyond.
MOST_KERNEL_SPLINE_ROWS = 1500
# Ridge is factorised up to these orders, and solved iteratively beyond.
_LARGEST_FACTOR = 10_000
_LARGEST_SPARSE_FACTOR = 2000
_LARGEST_SINGLE_SPARSE_FACTOR = 600
_LARGEST_NET_GRAM = 2500
# Fold statistics and kernels may take this many bytes, or as many as X does.
_ALLOWANCE = 2e9


class Form(StrEnum):
    GRAM_RIDGE = auto()
    GRAM_NET = auto()
    ROW_NET = auto()
    PRIMAL = auto()
    KERNEL = auto()
    ITERATIVE = auto()
    BACKFIT = auto()

    @property
    def uses_grams(self) -> bool:
        return self in (Form.GRAM_RIDGE, Form.GRAM_NET)

    @property
    def is_direct(self) -> bool:
        """Whether it factorises the whole problem."""
        return self in (Form.GRAM_RIDGE, Form.PRIMAL, Form.KERNEL)


def _is_one_exact_spline(design: Design) -> bool:
    return len(design.exact_terms) == 1 and design.n_columns == 1


def _exact_spline_form(design: Design, n_rows: int) -> Form:
    small = n_rows <= MOST_KERNEL_SPLINE_ROWS and 8 * len(design.labels) * n_rows**2 <= _ALLOWANCE
    return Form.KERNEL if small and not _is_one_exact_spline(design) else Form.BACKFIT


def has_leverages(design: Design, form: Form) -> bool:
    """Whether the form can give leave-one-out errors and a marginal likelihood."""
    return form.is_direct or _is_one_exact_spline(design)


def exact_splines_have_leverages(design: Design, n_rows: int) -> bool:
    return has_leverages(design, _exact_spline_form(design, n_rows))


def _allowance(problem: Problem) -> float:
    design = problem.design
    return max(_ALLOWANCE, 8.0 * (design.n_stored or problem.data.n_rows * design.n_columns))


def _grams_serve(problem: Problem) -> bool:
    splits = problem.splits
    design = problem.design
    size = chunks.gram_bytes(design.n_dense, len(splits.blocks)) * design.n_columns / design.n_dense
    return (
        problem.family.is_least_squares
        and not splits.leave_one_out
        and splits.whole <= problem.data.n_rows / 2
        and (splits.whole == 0 or size <= _allowance(problem))
    )


def _quadratic_form(problem: Problem) -> Form:
    design, n, p = problem.design, problem.data.n_rows, problem.design.n_columns
    sparse = design.n_stored is not None
    largest = _LARGEST_FACTOR
    if sparse and not problem.splits.leave_one_out:
        largest = _LARGEST_SINGLE_SPARSE_FACTOR if problem.one_fit else _LARGEST_SPARSE_FACTOR
    if design.is_banded or p <= min(largest, problem.n_train - 1):
        return Form.GRAM_RIDGE if _grams_serve(problem) else Form.PRIMAL
    # A group is kept as its kernel or as its columns, whichever is the smaller if need be.
    entries = n * (np.minimum(design.sizes, n).sum() + 2.0 * n)
    if n <= largest and 8 * entries <= 2 * _allowance(problem):
        return Form.KERNEL
    # Any other Hessian would need conjugate gradients within conjugate gradients.
    return Form.ITERATIVE if problem.family.is_diagonal else Form.ROW_NET


def suits_net_gram(problem: Problem) -> bool:
    """Whether an elastic net's least squares is cheaper on fold statistics than on the rows."""
    design, n, p = problem.design, problem.data.n_rows, problem.design.n_columns
    if design.n_levels:
        return True
    # A single fit needs only the Gram matrix of its own support, unless X is too tall to copy.
    worthwhile = p <= 1.3 * problem.n_train and (not problem.one_fit or p <= max(256, n / 50))
    # The Gram matrix of very sparse columns is far larger than they are.
    compact = p <= 300 or p * p <= 20 * (design.n_stored or p * p)
    return worthwhile and compact and p <= _LARGEST_NET_GRAM


def _net_form(problem: Problem) -> Form:
    return Form.GRAM_NET if suits_net_gram(problem) and _grams_serve(problem) else Form.ROW_NET


def choose_form(problem: Problem) -> Form:
    quadratic = problem.settings.is_quadratic
    if is_chunked(problem.data.table.values):
        return Form.GRAM_RIDGE if quadratic else Form.GRAM_NET
    if problem.design.exact_terms:
        return _exact_spline_form(problem.design, problem.data.n_rows)
    return _quadratic_form(problem) if quadratic else _net_form(problem)
