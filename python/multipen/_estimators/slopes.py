"""A weak penalty on an additive model's straight lines, where the rows may not determine them.

A roughness penalty leaves each term's line free. With few rows, few events or classes that nearly
separate, those lines alone overfit, and no choice of the terms' penalties can stop it.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._backend.problem import Problem
from multipen._estimators.proposal import Proposal, plain_span
from multipen._estimators.stand_ins import on_expansions
from multipen._input.feature_groups import UNPENALIZED, column_groups
from multipen._model.additive_design import AdditiveDesign
from multipen._model.coded_design import CodedDesign
from multipen._model.penalty import Settings
from multipen._runtime.native import Array
from multipen._tuning.space import Space

# Least squares leaves the lines free if it has this many rows for each.
_ROWS_A_LINE = 10


def slope_penalty_for(problem: Problem) -> float:
    """The ridge penalty that the marginal likelihood gives the linear model."""
    data, design = problem.data, problem.design
    assert isinstance(design, AdditiveDesign)
    own = slice(data.table.n_columns)
    has_line = np.array([term.n_free > 0 for term in design.terms[own]])
    given_free = design.term_parameters[own] == UNPENALIZED
    n_lines = np.count_nonzero(has_line & ~given_free)
    enough = problem.family.is_least_squares and data.sample_size() >= _ROWS_A_LINE * n_lines
    if enough or not n_lines or design.exact_terms:
        return 0.0
    data = replace(data, table=replace(data.table, values=design.x))
    # The lines are the first group, and any categories or cycles that vary the second.
    varies = np.array([term.n_distinct > 1 for term in design.terms[own]])
    groups = column_groups(data.table, (varies & ~has_line).astype(int), given_free)
    linear = CodedDesign(data, *groups, True, True, 1)
    evaluator = Evaluator(replace(problem, data=data, design=linear, settings=Settings()))
    size = len(linear.labels)
    space = Space(linear.labels, np.arange(size), np.ones(size, dtype=bool))
    # No validation follows, and a few rows' indicators may be fitted exactly.
    owners = evaluator.targets[:, None]

    def choose(model: Evaluator) -> tuple[Array, Array]:
        lambdas = np.exp(
            Proposal(model, space, owners, progress=False, by_indicators=False).centres
        )
        return lambdas, lambdas

    expanded = on_expansions(
        evaluator, replace(space, find_span=partial(plain_span, evaluator)), choose
    )
    lambdas = (expanded or choose(evaluator))[0]
    # Targets share their columns, so the one that needs the least decides.
    return float(lambdas[:, 0].min())
