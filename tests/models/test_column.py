"""The spiking column, Izhikevich's network, and the search for polychronous groups."""

import dataclasses
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from nest_peer import IS_PEER, on_pynn_nest

import isocortex.pynn as sim

if not IS_PEER:
    from isocortex.errors import OptionError
    from isocortex.models.column import Circuit, Network, activations, column_circuit, find_groups, network
    from isocortex.models.column.anatomy import KINDS, LAYERS, MINICOLUMN
    from isocortex.models.column.cascades import Cascades, wiring_of
    from isocortex.models.column.circuit import BURSTING, CHATTERING, FAST, REGULAR
    from isocortex.models.column.spnet import Spnet, random_circuit
    from isocortex.reproduce.spiking.column import is_recovered, with_planted_groups


def test_the_column_follows_the_papers_rules():
    circuit = column_circuit()
    assert circuit.size == 64 * 125 + 2
    cortical = circuit.pre < 8000
    (home, source), (away, target) = (np.divmod(each[cortical], MINICOLUMN) for each in (circuit.pre, circuit.post))
    counts = np.zeros((MINICOLUMN, MINICOLUMN))
    np.add.at(counts, (source[home == away], target[home == away]), 1 / 64)
    for layer, kind, reached, chance in [
        ("II", "bouquet", "III", 0.8),
        ("II", "bouquet", "V", 0.3),
        ("III", "pyramidal", "II", 0.3),
        ("IVA", "basket", "III", 0.25),
        ("IVCa", "stellate", "IVB", 0.8),
        ("IVCa", "stellate", "III", 0),
        ("IVCb", "pyramidal", "III", 0.4),
        ("V", "pyramidal", "III", 0.6),
    ]:
        assert counts[(layer == LAYERS) & (kind == KINDS)][:, reached == LAYERS].mean() == pytest.approx(
            chance, abs=0.03
        )
    assert counts[KINDS == "chandelier"].sum(axis=1) == pytest.approx(1.5, abs=0.2)
    distances = np.hypot(home // 8 - away // 8, home % 8 - away % 8)
    assert np.abs(circuit.delay[cortical] - np.maximum(distances, 1)).max() <= 0.25 and distances.max() == 4
    assert set(LAYERS[circuit.post[~cortical] % MINICOLUMN]) == {"IVCa", "IVCb"}


def test_the_thalamus_drives_every_layer_and_weights_learn(tmp_path):
    circuit = column_circuit(3)
    column = Network(sim, circuit)
    column.cells.record("spikes")
    sim.run(4000)
    cells, _ = column.cells.get_spikes()
    assert np.bincount(cells)[-2:] / 4 == pytest.approx(5, abs=0.5)
    assert set(LAYERS[cells[cells < circuit.size - 2] % MINICOLUMN]) == set(LAYERS)
    column.learned().save(tmp_path / "column.npz")
    learned = Circuit.open(tmp_path / "column.npz")
    change = learned.weight - circuit.weight
    assert change.min() < -1 and change.max() > 1 and not change[~circuit.plastic].any()
    assert np.array_equal(Network(sim, learned).learned().weight, learned.weight)
    assert Circuit.open(Path(__file__).parent / "formats/circuit-1.npz").delay.tolist() == [1.5, 1]


def spikes_of_column(sim, source, fields, learning, **options):
    column = runpy.run_path(source)["Network"](sim, SimpleNamespace(**fields), learning, 1.0, **options)
    column.cells.record("spikes")
    sim.run(1000)
    trains = column.cells.get_data().segments[0].spiketrains
    return {(cell, time) for cell, train in enumerate(trains) for time in train.magnitude.tolist() if time < 990}


def test_a_small_column_fires_as_on_nest():
    given = network.__file__, vars(column_circuit(2))
    ours, theirs = spikes_of_column(sim, *given, True), on_pynn_nest(spikes_of_column, *given, True)
    assert len(theirs) > 1500 and ours == theirs
    assert len(ours ^ spikes_of_column(sim, *given, False)) > 500


def test_izhikevichs_network_matches_a_loop_over_milliseconds():
    circuit = random_circuit(200)
    circuit.current = np.random.default_rng(0).uniform(0, 5, 200)
    circuit.weight[circuit.plastic] = 3.0
    spnet, steps = Spnet(sim, circuit, background=0), 2400
    spnet.cells.record("spikes")
    sim.run(steps)
    cells, times = spnet.cells.get_spikes()
    fired = np.zeros((steps + 21, 200), bool)
    fired[times.astype(int), cells] = True
    pre, post, delay = (each[circuit.plastic].astype(int) for each in (circuit.pre, circuit.post, circuit.delay))
    weights, change, arrived, spiked, history = np.full(len(pre), 3.0), 0.0, 0.0, np.zeros(200), []
    for t in range(2001):
        arriving = fired[t - delay, pre]
        change = change - 1.2 * spiked[post] * arriving
        if t and t % 1000 == 0:
            weights, change = np.clip(weights + 0.01 + change, 0, 10), 0.9 * change
            history.append(weights)
        arrived, spiked = np.where(arriving, 0.1, 0.95 * arrived), np.where(fired[t], 0.1, 0.95 * spiked)
        change = change + arrived * fired[t, post]
    # A synapse takes up a second's change at its next spike.
    current = fired[2000 : steps - 20].any(axis=0)[pre]
    assert current.sum() > 2000 and np.ptp(history[1]) > 0.5
    assert spnet.learned().weight[circuit.plastic][current] == pytest.approx(history[1][current], abs=1e-5)


def stepping_every_cell(circuit, anchors, starts, steps):
    (a, b, c, d), dt, spikes = circuit.cells.T, circuit.timestep, set()
    v = (b - 5 - np.sqrt((5 - b) ** 2 - 22.4)) / 0.08
    u, arriving = b * v, np.zeros((steps + 100, circuit.size))
    for step in range(steps):
        if circuit.half_steps:
            for _ in range(2):
                v = v + dt / 2 * (0.04 * v * v + 5 * v + 140 - u + arriving[step] / dt)
            u = u + dt * a * (b * v - u)
        else:
            v, u = v + dt * (0.04 * v * v + 5 * v + 140 - u) + arriving[step], u + dt * a * (b * v - u)
        for cell in {*np.flatnonzero(v >= 30), *anchors[starts == step]}:
            v[cell], u[cell], own = c[cell], u[cell] + d[cell], circuit.pre == cell
            np.add.at(
                arriving, (step + np.rint(circuit.delay[own] / dt).astype(int), circuit.post[own]), circuit.weight[own]
            )
            spikes.add((cell, step * dt))
    return spikes


@pytest.mark.parametrize("half_steps", [False, True])
def test_sleeping_cells_change_no_spike(half_steps):
    rng, total = np.random.default_rng(4), 0
    pre, post = rng.integers(100, size=(2, 2600))
    kinds = np.array([REGULAR, BURSTING, CHATTERING, FAST, (0.02, 0.25, -65, 2)])[
        rng.choice(5, 100, p=[0.7, 0.05, 0.05, 0.15, 0.05])
    ]
    weights, dt = np.where(pre < 75, 10 + 2 * half_steps, -12) * rng.uniform(0.4, 1, 2600), 1 if half_steps else 0.5
    circuit = Circuit(pre, post, weights, rng.integers(1, 9, 2600), kinds, timestep=dt, half_steps=half_steps)
    cascades = Cascades(wiring_of(circuit, np.ones(2600, bool), 2, 50, 10_000), 3)
    for _ in range(30):
        anchors, starts = rng.choice(75, 3, False), rng.integers(6, size=3)
        group = cascades.group(anchors, starts)
        assert set(zip(group.cells, group.times, strict=True)) == stepping_every_cell(
            circuit, anchors, starts, round(50 / dt) + 1
        )
        assert group.anchors == tuple(sorted(zip(anchors, starts * dt, strict=True)))
        total += len(group.cells)
    assert total > 500


def test_planted_groups_are_found_and_shuffling_destroys_them():
    circuit, cells, times = with_planted_groups(np.random.default_rng(7), 6)
    mothers = np.r_[cells[:, 3], np.arange(100)]
    groups = find_groups(circuit, mothers=mothers, threads=1)
    assert all(is_recovered(*each, groups) for each in zip(cells, times, strict=True))
    assert [each.anchors for each in find_groups(circuit, mothers=mothers, threads=3)] == [
        each.anchors for each in groups
    ]
    assert not find_groups(circuit.shuffled(), mothers=mothers)


def test_a_chain_with_an_idle_anchor_is_one_group_and_plays_in_pynn():
    post = np.repeat(np.arange(3, 12), 3)
    back = np.tile([1, 2, 3], 9)
    # Cells 12 and 13 could each stand in for cell 0.
    circuit = Circuit(np.r_[post - back, 12, 13], np.r_[post, 3, 3], 10, np.r_[5 * back - 2, 4, 9])
    (group,) = [each for each in find_groups(circuit, mothers=[3]) if {1, 2} < set(each.cells)]
    played = Network(sim, circuit, learning=False, threads=1)
    played.cells.initialize(v=-70, u=-14)
    for cell, time in group.anchors:
        source = sim.Population(1, sim.SpikeSourceArray(spike_times=[99.0 + time]))
        sim.Projection(
            source, played.cells[cell : cell + 1], sim.AllToAllConnector(), sim.StaticSynapse(weight=200, delay=1)
        )
    played.cells.record("spikes")
    sim.run(300)
    cells, times = played.cells.get_spikes()
    assert group.path == 10 and set(zip(cells, times - 100, strict=True)) == set(
        zip(group.cells, group.times, strict=True)
    )
    # A whole showing, a jittered part of one, too small a part, and one cell's burst.
    cells = np.r_[cells, group.cells[4:], group.cells[:4], [5] * 9]
    times = np.r_[times, 500 + group.times[4:] + np.tile([-0.9, 0.9], 4), 800 + group.times[:4], 900 + np.arange(9) / 5]
    assert activations(group, cells, times) == pytest.approx([100, 500], abs=1)
    assert not len(activations(group, [], []))


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda: Circuit([0], [1, 2], 1, 1), "post must"),
        (lambda: Circuit([0], [-1], 1, 1), "whole numbers"),
        (lambda: Circuit([0], [1], np.nan, 1), "weight has a value that is missing"),
        (lambda: Circuit([0], [1], 1, 0.1), "Delays"),
        (lambda: Circuit([0], [1], 1, 1, [REGULAR]), "at least 2 cells"),
        (lambda: find_groups(Circuit([0], [1], 1, 1, [(0.02, 0.3, -65, 2)] * 2)), "no state of rest"),
        (lambda: find_groups(Circuit([0], [1], 1, 1), mothers=[2]), "mother"),
        (lambda: find_groups(random_circuit(), anchors=6), "sets of anchors"),
        (lambda: Spnet(sim, dataclasses.replace(random_circuit(200), timestep=0.5)), "timestep of 1 ms"),
    ],
)
def test_mistakes_are_named(action, words):
    with pytest.raises(OptionError, match=words):
        action()
