import math

import nengo
import numpy as np
import pytest
from nengo.builder.connection import get_targets
from nengo.exceptions import BuildError
from nengo.networks.actionselection import Weights

from isocortex.nengo import Simulator
from isocortex.nengo.building import decoders
from isocortex.nengo.building.batching import evaluate_together

GAIN, TABLE, CALLS = 1.5, np.array([1.0, -2.0]), []


def branching(x, limit=0.2):
    a, b = x
    if a > limit and b > 0:
        return [a * b, 1]
    return (max(a, b), abs(b) ** 0.5) if a < -limit else x * TABLE


def changes_a_table(x):
    table = TABLE
    table *= 1.0
    return x


def with_closure(scale):
    return lambda x: scale * np.sin(np.pi * x[::-1])


def targets_in_nengo(function, points):
    with nengo.Network():
        size = np.hstack([function(points[0])]).size if not isinstance(function(points[0]), list) else 2
        connection = nengo.Connection(nengo.Ensemble(1, points.shape[1]), nengo.Node(size_in=size), function=function)
    return get_targets(connection, points)


@pytest.mark.parametrize(
    ("function", "dimensions"),
    [
        (lambda x: x[0] * x[1], 2),
        (lambda x: GAIN * x**2 - 1, 3),
        (lambda x: [x[1], -x[0] + x[-1]], 3),
        (lambda x: x * TABLE, 1),
        (lambda x: x[0] * TABLE, 2),
        (lambda x: x > 0, 2),
        (lambda x: 1, 2),
        (lambda x: np.maximum(x, 0.1), 2),
        (branching, 2),
        (with_closure(3), 2),
        (Weights.str_func, 1),
    ],
)
def test_plain_arithmetic_is_evaluated_together(function, dimensions):
    points = np.random.default_rng(0).uniform(-1, 1, (200, dimensions))
    expected = targets_in_nengo(function, points)
    assert evaluate_together(function, points, expected.shape[1]) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + np.random.normal(),
        lambda x: CALLS.append(x) or x,
        lambda x: x / np.linalg.norm(x),
        lambda x: x - x.mean(),
        lambda x: x @ TABLE,
        lambda x: [math.sin(x[0]), 0],
        lambda x: np.add(x, 1, TABLE),
        lambda x: np.log(x),
        lambda x: x if x > 0 else -x,
        lambda x: None,
        lambda x: TABLE[x[0] > 0],
        changes_a_table,
        with_closure(CALLS.append),
    ],
)
def test_anything_else_is_left_to_single_calls(function):
    assert evaluate_together(function, np.random.default_rng(0).uniform(-1, 1, (50, 2)), 2) is None
    assert not CALLS
    assert TABLE.tolist() == [1, -2]


@pytest.mark.parametrize(
    "solver", [nengo.solvers.NnlsL2(), nengo.solvers.NnlsL2nz(), nengo.solvers.LstsqL2(reg=1e-3)], ids=str
)
def test_compiled_solvers_match_nengos(solver, monkeypatch):
    monkeypatch.setitem(nengo.rc["decoder_cache"], "enabled", "False")
    rng = np.random.default_rng(0)
    with nengo.Network(seed=0) as network:
        for size in (1, 5, 17, 50, 50, 100, 100, 100, 130, 300):
            dimensions = int(rng.integers(1, 4))
            intercepts = nengo.dists.Uniform(-1, 0.999 if size > 5 else 0)
            neuron_type = (nengo.LIF(), nengo.RectifiedLinear(), nengo.Sigmoid())[size % 3]
            ensemble = nengo.Ensemble(size, dimensions, intercepts=intercepts, neuron_type=neuron_type)
            for function in (None, np.square, np.zeros_like):
                nengo.Connection(ensemble, nengo.Node(size_in=dimensions), function=function, solver=solver)
    monkeypatch.setattr(decoders, "solve_for_decoders", None)
    with nengo.Simulator(network) as reference, Simulator(network) as sim:
        for connection in network.connections:
            built, expected = sim.data[connection], reference.data[connection]
            assert built.weights == pytest.approx(expected.weights, abs=1e-6 * np.abs(expected.weights).max())
            assert built.solver_info.keys() == expected.solver_info.keys()
            assert built.solver_info["rmses"] == pytest.approx(expected.solver_info["rmses"], rel=1e-6)


@pytest.mark.parametrize(
    ("options", "function", "message"),
    [
        ({"gain": [1], "bias": [-5]}, None, "all zero"),
        ({}, lambda x: np.nan, "NaN"),
        ({}, lambda x: None if x else 0, "None"),
    ],
)
def test_unsolvable_connections(options, function, message):
    with nengo.Network(seed=0) as network:
        nengo.Connection(nengo.Ensemble(1, 1, **options), nengo.Node(size_in=1), function=function)
    with pytest.raises(BuildError, match=message):
        Simulator(network)
