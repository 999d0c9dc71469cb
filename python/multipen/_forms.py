"""Chooses the solver's form from the shape of the problem."""

from multipen import _chunked
from multipen._data import Data
from multipen._design import Design, Penalty
from multipen._native import core
from multipen._splits import Splits
from multipen._table import is_chunked

# Several exact splines are solved in kernel form up to this many rows, and backfitted beyond.
MOST_KERNEL_SPLINE_ROWS = 1500
# Ridge is factorised up to these orders, and solved by coordinate descent beyond.
_LARGEST_FACTOR = 10_000
_LARGEST_SPARSE_FACTOR = 2000
_LARGEST_SINGLE_SPARSE_FACTOR = 600
_LARGEST_NET_GRAM = 2500
# Fold statistics and kernels may take this many bytes, or as many as X does.
_ALLOWANCE = 2e9


def has_leverages(design: Design, form: core.Form) -> bool:
    """Whether the form can give leave-one-out errors and a marginal likelihood."""
    if form == core.Form.backfit:
        return len(design.exact_terms) == 1 and len(design.groups) == 1
    return form in (core.Form.gram_ridge, core.Form.primal, core.Form.kernel)


def spline_form(design: Design, n_rows: int) -> core.Form:
    """The form of a model with exact splines."""
    small = n_rows <= MOST_KERNEL_SPLINE_ROWS and 8 * len(design.labels) * n_rows**2 <= _ALLOWANCE
    if small and not has_leverages(design, core.Form.backfit):
        return core.Form.kernel
    return core.Form.backfit


def choose_form(
    design: Design, penalty: Penalty, data: Data, splits: Splits, n_train: int, one_fit: bool
) -> core.Form:
    n, p = data.n_rows, len(design.groups)
    if is_chunked(data.table.values):
        return core.Form.gram_ridge if penalty.is_quadratic else core.Form.gram_net
    if design.exact_terms:
        return spline_form(design, n)

    allowance = max(_ALLOWANCE, 8.0 * (design.n_stored or n * p))
    use_grams = (
        data.family == "gaussian"
        and not splits.leave_one_out
        and splits.whole <= n / 2
        and (splits.whole == 0 or _chunked.gram_bytes(p, len(splits.blocks)) <= allowance)
    )
    dense = design.n_stored is None
    if penalty.is_quadratic:
        largest = _LARGEST_FACTOR if dense or splits.leave_one_out else _LARGEST_SPARSE_FACTOR
        if one_fit and not dense:
            largest = min(largest, _LARGEST_SINGLE_SPARSE_FACTOR)
        kernel_size = (len(design.labels) + 2.0) * n * n
        # With many groups, reading their kernels costs more than a larger factorisation.
        many_kernels = kernel_size > 2e7 and p**3 < n**3 + 120 * kernel_size
        if design.is_banded or (p <= largest and (p < n_train or many_kernels)):
            return core.Form.gram_ridge if use_grams else core.Form.primal
        if n <= largest and 8 * kernel_size <= allowance:
            return core.Form.kernel
        return core.Form.row_net

    # A single fit needs only the Gram matrix of its own support, unless X is too tall to copy.
    worthwhile = p <= 1.3 * n_train and (not one_fit or p <= max(256, n / 50))
    compact = p <= 300 or p * p <= 20 * (design.n_stored or p * p)
    if use_grams and worthwhile and compact and p <= _LARGEST_NET_GRAM:
        return core.Form.gram_net
    return core.Form.row_net
