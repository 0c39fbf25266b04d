import copy
import pickle

import numpy as np
import pytest

from isocortex import htm
from isocortex.errors import OptionError
from isocortex.htm import SDR, SDRs, TemporalMemory
from isocortex.reproduce.htm import thesis

SMALL = {"activation_threshold": 4, "min_threshold": 3, "new_synapses": 6, "max_synapses": 9, "initial": 0.4}
FORMS = [
    {"punishment": 0.03, "max_segments": 700},
    {"learning_radius": 9, "decrement": 0.2},
    {"form": "three-phase", "steps_ahead": 3, "max_segments": 2500, "decrement": 0.05},
]


def noisy_stream(count, seed=0, shape=(24, 32)):
    """A cycle of twelve symbols with slips, and with some bits moved."""
    rng = np.random.default_rng(seed)
    symbols = [SDR.random(shape, 10, rng) for _ in range(12)]
    order = np.where(rng.random(count) < 0.1, rng.integers(12, size=count), np.arange(count) % 12)
    return SDRs.of([symbols[symbol].with_noise(0.2, rng) for symbol in order]), rng.random(count) < 0.02


def segments_of(memory):
    """By birth: the cell, how far ahead it predicts, and each source's permanence."""
    state = memory.get_state()
    sources, values = (np.split(state[name], np.cumsum(state["sizes"])[:-1]) for name in ("sources", "permanences"))
    synapses = [dict(zip(*map(np.ndarray.tolist, pair), strict=True)) for pair in zip(sources, values, strict=True)]
    return dict(zip(state["born"].tolist(), zip(state["cells"], state["leads"], synapses, strict=False), strict=False))


@pytest.mark.parametrize("options", FORMS)
def test_predictions_are_those_of_a_look_at_every_segment(options):
    memory, (rows, _), predicted = TemporalMemory((24, 32), 4, **SMALL, **options), noisy_stream(400), 0
    for number, row in enumerate(rows):
        expected = memory.predicted_columns().overlap(row)
        assert memory.step(row) == 1 - expected / 10
        if number % 20 == 19:
            active, segments = set(memory.active_cells.active.tolist()), segments_of(memory).values()
            firing = [
                (cell, lead)
                for cell, lead, synapses in segments
                if sum(value >= 5000 for source, value in synapses.items() if source in active) >= 4
            ]
            assert memory.predictive_cells == SDR((24, 32, 4), [cell for cell, _ in firing])
            assert memory.predicted_columns() == SDR((24, 32), [cell // 4 for cell, lead in firing if lead == 1])
            assert memory.synapse_count == sum(len(synapses) for *_, synapses in segments)
            assert len(segments) == memory.segment_count <= memory.max_segments
            predicted += len(firing)
    assert predicted > 20


def test_each_step_of_todays_form_changes_permanences_by_its_rules():
    options = SMALL | {"max_synapses": 60, "punishment": 0.03, "decrement": 0.07}
    memory, (rows, _), changed = TemporalMemory((24, 32), 4, **options), noisy_stream(160), set()
    memory.run(rows[:100])
    for row in rows[100:]:
        before, (active, winners) = (
            segments_of(memory),
            (set(s.active.tolist()) for s in (memory.active_cells, memory.winner_cells)),
        )
        predicted = memory.predicted_columns().active
        memory.step(row)
        after, counts = segments_of(memory), {born: len(active & segment[2].keys()) for born, segment in before.items()}
        for born, (cell, _, synapses) in before.items():
            rivals = [(-counts[other], other) for other in before if before[other][0] // 4 == cell // 4]
            if cell // 4 not in row.active:
                changes = (-300, 0) if counts[born] >= 3 else (0, 0)
            elif cell // 4 in predicted:
                changes = (
                    (1000, -700) if sum(synapses[each] >= 5000 for each in active & synapses.keys()) >= 4 else (0, 0)
                )
            else:
                changes = (1000, -700) if counts[born] >= 3 and min(rivals)[1] == born else (0, 0)
            wanted = {each: min(value + changes[each not in active], 10_000) for each, value in synapses.items()}
            wanted = {each: value for each, value in wanted.items() if value > 0}
            grown = min(max(6 - counts[born], 0), len(winners - wanted.keys())) * (changes[0] > 0)
            if len(wanted) + grown >= 3:
                new = after[born][2].keys() - wanted.keys()
                assert after[born][2] == wanted | dict.fromkeys(new, 4000) and len(new) == grown and new <= winners
            else:
                assert born not in after
            changed.add(changes)
    assert len(changed) == 3


@pytest.mark.parametrize("options", FORMS)
@pytest.mark.parametrize("cells", [3, 64])
def test_calls_threads_and_saving_change_nothing(options, cells, tmp_path):
    rows, resets = noisy_stream(600)
    whole, shared, stepped = (TemporalMemory((24, 32), cells, threads=n, **SMALL, **options) for n in (1, 3, 2))
    expected, anomalies = whole.run(rows, resets=resets, cells="output"), []
    for row, reset in zip(rows, resets, strict=True):
        if reset:
            stepped.reset()
        anomalies.append(stepped.step(row))
    assert anomalies == expected.anomaly.tolist() and 0 < np.mean(anomalies) < 1
    assert expected.cells[-1] == stepped.active_cells | stepped.predictive_cells

    for first in range(0, 600, 75):
        trace = shared.run(rows[first : first + 75], resets=resets[first : first + 75], cells="output")
        assert list(trace.cells) == list(expected.cells[first : first + 75])
        shared.save(tmp_path / "memory.npz")
        shared = (
            htm.load(tmp_path / "memory.npz", threads=1 + first % 2)
            if first % 4
            else pickle.loads(pickle.dumps(shared))
        )
    assert segments_of(shared) == segments_of(whole) == segments_of(copy.deepcopy(stepped))


def test_context_tells_two_sequences_apart():
    letters = {letter: SDR.random(2048, 40, ord(letter)) for letter in "ABCDXY"}
    memory = TemporalMemory(initial=0.5, punishment=0.05)
    for word in ["ABCD", "XBCY"] * 20:
        memory.reset()
        memory.run([letters[letter] for letter in word])
    for word in ("ABCD", "XBCY"):
        memory.reset()
        memory.run([letters[letter] for letter in word[:3]], learn=False)
        assert memory.predicted_columns() == letters[word[3]]


def test_three_phases_learn_to_predict_several_steps_ahead():
    sequence = [SDR.random(1024, 20, seed) for seed in range(12)]
    memory = TemporalMemory(1024, 4, form="three-phase", steps_ahead=3, new_synapses=15, initial=0.5)
    for _ in range(8):
        memory.reset()
        memory.run(sequence)
    memory.reset()
    memory.run(sequence[:5], learn=False)
    assert [memory.predicted_columns(steps) for steps in (1, 2, 3)] == sequence[5:8]


def test_new_synapses_stay_within_the_learning_radius():
    memory = TemporalMemory((24, 32), 4, **SMALL, learning_radius=9)
    memory.run(noisy_stream(200)[0])
    pairs = np.array([(cell, source) for cell, _, synapses in segments_of(memory).values() for source in synapses]) // 4
    assert max(np.abs(np.diff(part)).max() for part in np.divmod(pairs, 32)) == 9


def test_the_thesis_tests_behave_as_reported():
    outcomes = [thesis.verified(np.random.default_rng(seed)) for seed in range(5)]
    assert all(sum(outcome[test] for outcome in outcomes) >= 4 for test in outcomes[0])
    draws = [thesis.random_sequences(3, 125, np.random.default_rng(seed)) for seed in range(9)]
    assert np.median([thesis.wrong_patterns(thesis.taught(each, 1), each) for each in draws]) == 0


def test_a_hierarchy_and_many_streams_give_the_results_of_single_steps(tmp_path):
    def hierarchy(threads):
        lower = htm.SpatialPooler((24, 32), (16, 16), radius=8, density=0.05, threads=1)
        upper = htm.SpatialPooler((16, 16, 4), 128, density=0.08, threads=1)
        memories = [TemporalMemory(shape, 4, **SMALL, threads=1) for shape in ((16, 16), 128)]
        return htm.Hierarchy([htm.Level(*pair, threads) for pair in zip((lower, upper), memories, strict=True)])

    streams = [noisy_stream(2200, seed)[0] for seed in range(2)]
    for stream, traces in zip(streams, htm.run_streams([hierarchy(2), hierarchy(1)], streams), strict=True):
        model = hierarchy(1)
        stepped = [model.step(row) for row in stream[:1000]]
        model.save(tmp_path / "model.npz")
        model = htm.load(tmp_path / "model.npz")
        stepped += [model.step(row) for row in stream[1000:]]
        assert np.array_equal(np.transpose(stepped), [trace.anomaly for trace in traces])
        assert all(trace.anomaly[-200:].mean() < 0.8 for trace in traces)


@pytest.mark.parametrize(
    "options",
    [{"cells_per_column": 65}, {"form": "old"}, {"steps_ahead": 2}, {"new_synapses": 5}, {"max_synapses": 12}],
)
def test_impossible_parameters_are_refused(options):
    with pytest.raises(OptionError):
        TemporalMemory(**options)
