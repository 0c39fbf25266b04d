"""Linear filters, written into a plan as sums and delays."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from isocortex.engine.plan import Filter, Plan, Variable, View


class StateSpace(NamedTuple):
    """Each step, x becomes a @ x + b * input. The output is c @ x + d * input, with x as it was before."""

    a: np.ndarray | sparse.sparray
    b: np.ndarray
    c: np.ndarray
    d: float


class FirstOrder(NamedTuple):
    """Each step, the output becomes keep * output + gain * input."""

    keep: float
    gain: float


def finite_response(taps: np.ndarray) -> StateSpace | FirstOrder:
    """The output is the sum of taps[i] times the input i steps ago."""
    order = len(taps) - 1
    if order == 0:
        return FirstOrder(0.0, float(taps[0]))
    return StateSpace(sparse.csr_array(np.eye(order, k=-1)), np.eye(1, order)[0], taps[1:], float(taps[0]))


def add_response(plan: Plan, source: View, system: StateSpace | FirstOrder, name: str) -> View:
    """The filter's output for this step's input."""
    size = source.size
    if isinstance(system, FirstOrder):
        before = plan.output(Filter(Variable(size, name=name), source, *system))
        return plan.sum(size, (before, system.keep), (source, system.gain))
    state = Variable(len(system.b) * size, name=name)

    def each(matrix: np.ndarray | sparse.sparray) -> sparse.sparray:
        return sparse.kron(sparse.coo_array(matrix), sparse.eye_array(size), "coo")

    plan.ops.append(Filter(state, plan.sum(state.size, (state.all, each(system.a)), (source, each(system.b[:, None])))))
    return plan.sum(size, (state.all, each(system.c[None])), (source, system.d))


def as_first_order(plan: Plan, source: View, system: StateSpace | FirstOrder, name: str) -> tuple[View, float, float]:
    """The source, keep and gain of a `Filter` that holds the last step's response."""
    if isinstance(system, FirstOrder):
        return source, *system
    return add_response(plan, source, system, name), 0.0, 1.0
