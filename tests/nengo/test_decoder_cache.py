import sqlite3

import nengo
import numpy as np
import pytest

from isocortex.nengo import Simulator
from isocortex.nengo.building import decoders


@pytest.fixture(autouse=True)
def cache_path(tmp_path, monkeypatch):
    monkeypatch.setattr("isocortex.nengo.building.cache.cache_folder", lambda: tmp_path)
    return tmp_path / "decoders.sqlite"


def weights(simulator=Simulator, function=np.square, solver=nengo.Default, **ensemble):
    with nengo.Network(seed=0) as network:
        connection = nengo.Connection(
            nengo.Ensemble(40, 1, **ensemble), nengo.Node(size_in=1), None, function, solver=solver
        )
    with simulator(network) as sim:
        return sim.data[connection].weights


def reference(network):
    return nengo.Simulator(network, model=nengo.builder.Model())


@pytest.mark.parametrize("solver", [nengo.solvers.LstsqL2(), nengo.solvers.LstsqNoise(), nengo.solvers.Nnls()], ids=str)
def test_a_second_build_solves_nothing(solver, monkeypatch):
    first = weights(solver=solver)
    assert first == pytest.approx(weights(reference, solver=solver), rel=1e-6, abs=1e-14)
    monkeypatch.setattr(decoders, "_solver_of", None)
    monkeypatch.setattr(decoders, "solve_for_decoders", None)
    assert np.array_equal(weights(solver=solver), first)


def test_no_change_meets_a_stale_entry():
    scale = [1.0]

    def function(x):
        return scale[0] * x

    class Changing(nengo.LIF):
        def rates(self, x, gain, bias):
            return super().rates(x, gain, bias) + scale[0]

    for scale[0] in (1.0, 2.0):
        for options in (
            {"function": function},
            {"neuron_type": Changing()},
            {"radius": scale[0]},
            {"neuron_type": nengo.LIF(amplitude=scale[0])},
            {"solver": nengo.solvers.LstsqL2(reg=0.1 * scale[0])},
            {"solver": nengo.solvers.LstsqNoise(noise=0.1 * scale[0])},
        ):
            assert weights(**options) == pytest.approx(weights(reference, **options), rel=1e-6, abs=1e-14)


def test_damage_costs_only_time(cache_path):
    first = weights()
    with sqlite3.connect(cache_path) as database:
        database.execute("update solved set data = zeroblob(length(data))")
    database.close()
    assert np.array_equal(weights(), first)
    cache_path.write_bytes(b"not a database" * 100)
    assert np.array_equal(weights(), first)


def test_the_size_limit_holds(cache_path, monkeypatch):
    monkeypatch.setitem(nengo.rc["decoder_cache"], "size", "40 KB")
    for seed in range(10):
        with nengo.Network(seed=seed) as network:
            nengo.networks.EnsembleArray(100, 10)
        Simulator(network).close()
    assert 20_000 < cache_path.stat().st_size < 70_000
