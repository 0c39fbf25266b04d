"""Random linear plans against the obvious interpreter, which knows nothing of folding, runs or layouts."""

import numpy as np
import pytest
from scipy import sparse

from isocortex.engine.cpu.program import CpuProgram
from isocortex.engine.passes.matrices import distinct_rows
from isocortex.engine.plan import Filter, Plan, Record, Term, Variable
from isocortex.engine.simulation import Simulation


def random_view(rng, variable):
    count = int(rng.integers(1, variable.size + 1))
    choices = slice(None), slice(count), slice(None, None, -2), rng.integers(0, variable.size, count)
    return variable.all.part(choices[rng.integers(4)])


def random_weights(rng, rows, columns):
    dense = rng.normal(0, 1 / columns, (rows, columns))
    choices = [
        dense,
        sparse.csr_array(dense * (rng.random(dense.shape) < 0.03)),
        dense[rng.integers(0, min(3, rows), rows)],
    ]
    choices += [0.5, 1.0, rng.normal(size=rows)] * 3 * (rows == columns)
    return choices[rng.integers(len(choices))]


def random_plan(rng):
    """Sums are listed in an order in which they can be computed."""
    plan, sizes = Plan(0.001), rng.choice([1, 5, 40, 40, 200], 24).tolist()
    states = [Variable(size, rng.normal(size=size)) for size in sizes[:8]]
    sums = []
    for size in sizes[8:]:
        total = Variable(size, rng.normal(size=size) if rng.random() < 0.3 else None, summed=True)
        for _ in range(rng.integers(4)):
            target, source = random_view(rng, total), random_view(rng, (states + sums)[rng.integers(8 + len(sums))])
            plan.terms.append(Term(target, source, random_weights(rng, target.size, source.size)))
        sums.append(total)
    for state in states[2:]:
        source = (states + sums)[rng.integers(24)].all
        picks = rng.integers(0, source.size, state.size) if source.size != state.size else slice(None)
        plan.ops.append(Filter(state, source.part(picks), rng.choice([0, 0.9]), 0.1))
    plan.ops += [Record(variable.all, (variable.size,)) for variable in states + sums[::3]]
    return plan, states, sums


def interpret(plan, states, sums, steps):
    values = {state: state.initial.copy() for state in states}
    for _ in range(steps):
        for total in sums:
            values[total] = np.zeros(total.size) + (0 if total.initial is None else total.initial)
            for term in (term for term in plan.terms if term.target.variable is total):
                source = values[term.source.variable][term.source.indices()]
                product = term.weights @ source if np.ndim(term.weights) == 2 else term.weights * source
                np.add.at(values[total], term.target.indices(), product)
        values |= {
            op.output: op.keep * values[op.output] + op.gain * values[op.source.variable][op.source.indices()]
            for op in plan.ops
            if isinstance(op, Filter)
        }
    return values


@pytest.mark.parametrize("seed", range(60))
def test_random_linear_plans(seed, every_thread):
    plan, states, sums = random_plan(np.random.default_rng(seed))
    simulation = Simulation(plan, CpuProgram(plan, np.dtype(np.float64)), 1 + seed % 3)
    simulation.reset(0)
    simulation.run(4)
    expected = interpret(plan, states, sums, 4)
    for op, recording in simulation.recordings.items():
        assert recording[-1] == pytest.approx(expected[op.source.variable], rel=1e-10, abs=1e-12)


def test_rows_that_are_only_nearly_proportional_stay_apart():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(20, 1)) * rng.normal(size=30)
    matrix[7, 3] *= 1 + 1e-9
    matrix[9] = 0
    kept, (which, scales) = distinct_rows(matrix)
    assert len(kept) <= 4
    assert scales[:, None] * kept[which] == pytest.approx(matrix, rel=1e-12)
