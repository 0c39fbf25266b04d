"""Give each large matrix the cheapest form that its structure allows. What remains a term is listed entry by entry."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from isocortex.engine.kernels.neurons import MODELS
from isocortex.engine.plan import Neurons, Op, Plan, Term, Variable, View, Windowed

FEW_ENTRIES = 512
ENTRIES_PER_LINE = 4
MOST_LISTED_ENTRIES = 100_000
# Vector arithmetic on zeros beats indexing down to about this share of non-zero entries.
SPARSE_SHARE = 0.06
LARGEST_SEARCHED = 1 << 23
ROUNDING = 1e-13


@dataclass(eq=False, slots=True)
class Deliver(Op):
    """A sparse matrix, applied column by column to the inputs that are not zero."""

    source: View
    output: Variable
    weights: sparse.csc_array

    @property
    def reads(self) -> tuple[View, ...]:
        return (self.source,)


def spiking_outputs(plan: Plan) -> set[Variable]:
    return {op.output for op in plan.ops if isinstance(op, Neurons) and MODELS[op.model].spiking}


def factor_matrices(plan: Plan, spiking: set[Variable]) -> Plan:
    factored = Plan(plan.dt, [], list(plan.ops), plan.watched)
    for term in plan.terms:
        if getattr(term.weights, "ndim", 0) < 2 or term.target.size * term.source.size <= FEW_ENTRIES:
            factored.terms.append(term)
        else:
            _factor(factored, term, term.source.variable in spiking)
    return factored


def _factor(plan: Plan, term: Term, spiking: bool) -> None:
    weights = term.weights
    rows, columns = weights.shape
    few = ENTRIES_PER_LINE * max(rows, columns)
    entries = weights.nnz if sparse.issparse(weights) else np.count_nonzero(weights)
    is_sparse = entries < SPARSE_SHARE * rows * columns
    if (entries <= few and columns <= ENTRIES_PER_LINE * rows) or (
        is_sparse and entries <= MOST_LISTED_ENTRIES and not spiking
    ):
        plan.terms.append(term)
    elif is_sparse:
        delivered = plan.output(Deliver(term.source, Variable(rows), sparse.csc_array(weights)))
        plan.terms.append(Term(term.target, delivered))
    else:
        weights = weights.toarray() if sparse.issparse(weights) else weights
        common = weights[0, -1]
        if min(rows, columns) > 4 * ENTRIES_PER_LINE and np.count_nonzero(weights != common) <= few:
            total = plan.sum(1, (term.source, np.ones((1, columns))))
            plan.terms.append(Term(term.target, total, np.full((rows, 1), common)))
            plan.terms.append(Term(term.target, term.source, sparse.coo_array(weights - common)))
        else:
            _add_dense(plan, term.target, term.source, weights)


def _add_dense(plan: Plan, target: View, source: View, weights: np.ndarray) -> None:
    weights, row_copies = distinct_rows(weights)
    by_input, column_copies = distinct_rows(weights.T)
    if column_copies is not None:
        merged = plan.sum(len(by_input))
        plan.terms.append(Term(merged.part(column_copies[0]), source, column_copies[1]))
        source = merged
    product = plan.output(Windowed(source, Variable(len(weights)), by_input, np.array([[[0, source.size, 0]]])))
    plan.terms.append(Term(target, product.part(row_copies[0]), row_copies[1]) if row_copies else Term(target, product))


def distinct_rows(matrix: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray] | None]:
    """Keep one of each set of proportional rows, and say which kept row, times what, gives each row.

    The second result is None when too few rows repeat for that to pay.
    """
    if len(matrix) == 1 or matrix.shape[1] == 1 or matrix.size > LARGEST_SEARCHED:
        return matrix, None
    # Proportional rows have the same ratio between any two projections.
    places = np.arange(1.0, matrix.shape[1] + 1)
    sizes, others = np.einsum("ij,j", matrix, np.sin(places * places)), np.einsum("ij,j", matrix, np.cos(places**1.5))
    ratios = np.divide(others, sizes, out=np.full(len(matrix), np.inf), where=sizes != 0)
    _, kept, which = np.unique(ratios.astype(np.float32), return_index=True, return_inverse=True)
    if len(kept) > 0.8 * len(matrix):
        return matrix, None
    original = kept[which]
    scales = np.divide(sizes, sizes[original], out=np.ones(len(matrix)), where=sizes[original] != 0)
    errors = np.abs(matrix - scales[:, None] * matrix[original]).max(axis=1)
    unlike = np.flatnonzero(errors > ROUNDING * np.abs(matrix).max(axis=1) * matrix.shape[1] ** 0.5)
    original[unlike], scales[unlike] = unlike, 1.0
    kept, which = np.unique(original, return_inverse=True)
    return matrix[kept], (which, scales)
