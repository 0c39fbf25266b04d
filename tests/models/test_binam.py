import dataclasses
import json
import os
from math import comb, log2
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from typer.testing import CliRunner

import isocortex.pynn as sim
from isocortex.cli import app
from isocortex.columns import Willshaw
from isocortex.errors import FileError, IsocortexError
from isocortex.models import binam
from isocortex.models.binam.stimulus import encode

NEST_PYTHON = os.environ.get("NEST_PYTHON", Path(__file__).parents[2] / ".venv/nest/bin/python")
SAMPLE = Path(__file__).parent / "formats/spiking-memory-1.npz"


@pytest.fixture(scope="module")
def pairs():
    return binam.Pairs.generate(48, 40, seed=1)


def command(*words):
    return CliRunner().invoke(app, ["memory", *map(str, words)], catch_exceptions=False).stdout


@pytest.mark.parametrize("generator", ["random", "balanced", "skewed"])
def test_generated_pairs_give_the_links_of_their_outer_products(generator, monkeypatch):
    monkeypatch.setattr("isocortex.models.binam.pairs.BLOCK_WEIGHTS", 500)
    pairs = binam.Pairs.generate(30, 20, 5, 3, 600, generator)
    keys, values = pairs.keys.toarray().astype(int), pairs.values.toarray().astype(int)
    assert set(keys.sum(axis=1)) == {5} and set(values.sum(axis=1)) == {3}
    assert np.array_equal(pairs.coincidences, (keys.T @ values).clip(max=255))
    assert np.array_equal(pairs.partners, (values.T @ values).clip(max=255))
    low, high = {"balanced": (0, 0), "random": (1, 60), "skewed": (150, 600)}[generator]
    assert low <= np.ptp(keys.sum(axis=0)) <= high


def test_the_usual_load_is_the_published_one():
    assert binam.Pairs.generate(112, 128).count == pytest.approx(735, abs=1)


def test_spikes_follow_the_code_and_the_noise():
    keys, rng = np.tile(np.arange(10) < 4, (500, 1)), np.random.default_rng(0)
    sources, steps = encode(keys[:1], binam.Variant("population-burst"), binam.Noise(0), 100, 0.1, rng)
    assert np.array_equal(sources, np.repeat(np.arange(16), 4)) and np.array_equal(steps, [170, 190, 210, 230] * 16)
    sources, steps = encode(keys, binam.Variant(), binam.Noise(3, lost=0.2, stray=0.1), 100, 0.1, rng)
    assert np.bincount(sources < 4) == pytest.approx([300, 1600], rel=0.15)
    assert (steps % 1000).std() == pytest.approx(30, rel=0.05)
    sources, steps = encode(keys, binam.Variant("burst"), binam.Noise(), 100, 1.0, rng)
    assert len(steps) == 8000 and (np.diff(steps)[np.diff(sources) == 0] > 0).all()


@pytest.mark.parametrize("variant", binam.VARIANTS, ids=lambda variant: variant.name)
def test_every_variant_keeps_the_information_of_the_non_spiking_memory(pairs, variant):
    score = binam.benchmark(binam.SpikingMemory(pairs, variant, timestep=1.0))
    assert score.relative_information >= 0.99 and score.false_negatives <= 0.04 and score.recalls == pairs.count


def test_scores_match_their_definitions(pairs):
    keys, values = pairs.keys.toarray(), pairs.values.toarray()
    links = keys.T.astype(int) @ values > 0
    false = (keys.astype(int) @ links == 4).sum(axis=1) - 4
    score = binam.benchmark(memory := binam.SpikingMemory(pairs), noise=binam.Noise(0))
    assert score.information == pytest.approx(sum(log2(comb(40, 4) / comb(p + 4, 4)) for p in false))
    assert score.false_positives == pytest.approx(false.mean()) and score.synapses == links.sum()
    assert score.synaptic_events == pytest.approx((keys @ links.sum(axis=1)).mean())
    p, conductance = memory.neuron.parameters, 4 * memory.neuron.weight

    def slope(t, v):
        return (p["v_rest"] - v) / p["tau_m"] - conductance * np.exp(-t / p["tau_syn_E"]) * v / p["cm"]

    crossing = solve_ivp(slope, (0, 30), [p["v_rest"]], events=lambda t, v: v[0] - p["v_thresh"], rtol=1e-8)
    assert score.retrieval_ms == pytest.approx(1.05 + crossing.t_events[0][0], abs=0.06)


def test_noise_costs_information_and_feedback_saves_some(pairs):
    levels = {"jitter": (7,), "mismatch": (0.01, 0.2)}
    plain, fed_back = (binam.robustness(binam.SpikingMemory(pairs, v), levels=levels) for v in binam.VARIANTS[:2])
    assert plain["jitter"][7] + 0.15 < fed_back["jitter"][7] < 1
    assert plain["mismatch"][0.2] < 0.7 and plain["mismatch"][0.01] > 0.99


@pytest.mark.parametrize("variant", binam.VARIANTS[0:4:3], ids=lambda variant: variant.name)
def test_keys_of_any_number_of_ones_recall_as_in_the_non_spiking_memory(variant):
    rng = np.random.default_rng(2)
    keys = rng.permuted(np.arange(90) < rng.integers(3, 14, (30, 1)), axis=1)
    cues = np.vstack([keys, keys & (rng.random(keys.shape) < 0.6), rng.permuted(keys, axis=1), 0 * keys[:1]])
    found = binam.SpikingMemory(binam.Pairs(keys), variant).recall(cues := rng.permutation(cues))
    assert np.array_equal(found.bits, Willshaw(90).store(keys).recall(cues))
    assert np.array_equal(np.isnan(found.times), ~found.bits.any(axis=1))


def test_nest_gives_the_same_recalls(pairs):
    memory, noise = binam.SpikingMemory(pairs, binam.VARIANTS[-1]), binam.Noise(mismatch=0.05)
    backends = binam.Backend(sim), binam.Backend("nest", NEST_PYTHON)
    ours, nests = (memory.recall(pairs.keys[:8], noise, backend) for backend in backends)
    assert ours.bits.any(axis=1).all() and np.array_equal(ours.bits, nests.bits)
    assert ours.times == pytest.approx(nests.times, abs=0.11) and np.array_equal(ours.events, nests.events)


def test_the_fraction_of_a_silent_neuron_is_the_height_of_its_peak():
    neuron = binam.Neuron(weight=0.02)
    trace = solve_ivp(lambda t, v: (-70 - v) / 10 - 0.02 * np.exp(-t / 2) * v / 0.2, (0, 20), [-70], max_step=0.05)
    # A kick is spread over about two steps, in which some of it leaks away.
    assert binam.fractional_spike_count([neuron], [10], 30, 0.01) == pytest.approx((trace.y.max() + 70) / 13, abs=0.002)
    assert binam.fractional_spike_count([neuron], []) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("cell", ["lif", "adex"])
def test_the_fractional_count_joins_the_steps_of_the_whole_one(cell):
    neuron, weights = binam.Neuron(cell, {"tau_syn_E": 10, "v_reset": -68, "tau_refrac": 1}), np.linspace(4, 28, 60)
    smooth = binam.fractional_spike_count([dataclasses.replace(neuron, weight=w / 1e3) for w in weights], [10], 50)
    sim.setup()
    kind = sim.IF_cond_exp if cell == "lif" else sim.EIF_cond_exp_isfa_ista
    cells = sim.Population(60, kind(**neuron.parameters), initial_values={"v": -70, "gsyn_exc": weights / 1e3})
    cells.record("spikes")
    sim.run(40)
    assert np.array_equal(np.floor(smooth), np.bincount(cells.get_spikes()[0]))
    assert smooth[-1] > 3 and np.diff(smooth).min() > 0 and np.diff(smooth).max() < 0.25


@pytest.mark.parametrize(("cell", "code", "answer"), [("lif", "burst", 4), ("adex", "single", 1)])
def test_the_search_finds_a_working_neuron_within_its_bounds(pairs, cell, code, answer):
    task = binam.Task(variant=binam.Variant(code), answer=answer, timestep=0.5)
    neuron = binam.search(task, cell, {"v_thresh": (-60, -55)}, generations=15)
    assert -60 <= neuron.parameters["v_thresh"] <= -55
    assert binam.fractional_spike_count([neuron], task.arrivals(4), timestep=0.5) >= answer
    memory = binam.SpikingMemory(pairs, task.variant, neuron, answer=answer, timestep=0.5)
    # In the search's own precision, which saves compiling a kernel.
    assert binam.benchmark(memory, backend=binam.Backend(options={"dtype": "float64"})).relative_information >= 0.99


def test_coupled_areas_complete_a_cue_and_choose_between_two():
    model = binam.CoupledAssemblies.generate(size=300, ones=10, episodes=24)
    stored = np.array(model.assemblies)
    halves = stored & (stored.cumsum(axis=2) <= 5)
    areas = model.recall({0: halves[0, :4]})
    assert np.array_equal([area.last for area in areas], stored[:, :4])
    # Counting five spikes, and then ten, a neuron needs 20 ms and then 10.
    starts = [area.times[area.recalls == 0].min() for area in model.recall({0: halves[0, :1]}, jitter=0)]
    assert starts == pytest.approx([20, 30, 40], abs=0.7)
    last = np.array([area.last for area in model.recall({0: halves[0, :12] | halves[0, 12:]})])
    assert sum((last == each).all(axis=(0, 2)).sum() for each in np.split(stored, 2, axis=1)) >= 10
    helped = model.recall({0: halves[0, :4] | halves[0, 4:8], 1: stored[1, 4:8]})
    assert np.array_equal(helped[0].last, stored[0, 4:8])


def test_a_saved_memory_opens_as_it_was(pairs, tmp_path):
    memory = binam.SpikingMemory(pairs, binam.VARIANTS[7], timestep=0.5)
    memory.save(tmp_path / "saved.npz")
    for opened in map(binam.SpikingMemory.open, (tmp_path / "saved.npz", SAMPLE)):
        assert opened.task == memory.task and binam.benchmark(opened, 30).relative_information >= 0.99
    opened = binam.SpikingMemory.open(tmp_path / "saved.npz")
    assert opened.neuron == memory.neuron and np.array_equal(opened.pairs.coincidences, pairs.coincidences)


def test_the_command_reports_for_people_and_for_programs():
    (found,) = json.loads(command("--size", "30x40", "--ones", "3", "--code", "burst", "--robustness", "--json"))
    assert found["variant"] == "burst, binary" and found["neurons"] == 40 and found["relative_information"] >= 0.99
    assert found["robustness"]["mismatch"]["0.2"] < 0.9
    assert command("--size", 30, "--all", "--timestep", 0.5, "--recalls", 5).count("100.00%") == 16


def test_the_command_recalls_from_a_users_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("keys.csv").write_text("Animals\n\nfur;wings;fins;legs\n1;0;0;1\n0;1;0;1\n0;0;1;0\n")
    Path("values.csv").write_text("cat,=bird,fish\n1,0,0\n0,1,0\n0,0,1\n")
    Path("cues.csv").write_text("Legs,fins,wings,fur\n1,0,1,0\n1,0,0,0\n0,1,0,1\n")
    command("--keys", "keys.csv", "--values", "values.csv", "--save", "animals.npz")
    assert command("--load", "animals.npz", "--cues", "cues.csv") == "cat,'=bird,fish\n0,1,0\n1,1,0\n0,0,0\n"
    for text, message in {
        "legs,fins,wings,hair\n1,0,1,0\n": "lacks the column 'fur'",
        "legs,fins,wings,fur,horns\n1,0,1,0,0\n": "keys lack: 'horns'",
        "legs,fins,wings,fur\n1,0,1,0\n1,,1,0\n": "line 3: column 'fins' is empty",
        "legs,fins,wings,fur\n1,0,2,0\n": "column 'wings' holds 2",
        "1,0,1\n": "has 3 columns, but the keys have 4",
    }.items():
        Path("cues.csv").write_text(text)
        with pytest.raises(FileError, match=message):
            command("--load", "animals.npz", "--cues", "cues.csv")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--size big", "--size must be one whole number"),
        ("--size 6", "ones in a key must be a whole number from 1 to 3"),
        ("--code rate", "no code 'rate'"),
        ("--neuron hh", "no neuron 'hh'"),
        ("--jitter nan", "jitter must be a finite number"),
        ("--all --feedback", "--feedback cannot be used with --all"),
        ("--values v.csv", "--values needs --keys"),
        ("--setup timestep=1", "sets timestep itself"),
        ("--setup rng_seed=abc", "refuses the options"),
        ("--python no-such-python", "not a Python that can be run"),
        ("--backend no_such_backend --size 20", "no module no_such_backend"),
    ],
)
def test_mistakes_get_a_plain_message(words, message):
    with pytest.raises(IsocortexError, match=message):
        command(*words.split())
