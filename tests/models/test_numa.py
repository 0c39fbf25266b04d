import contextlib
import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from isocortex.cli import app
from isocortex.errors import IsocortexError, OptionError
from isocortex.files.frames import Frame
from isocortex.models import numa
from isocortex.models.numa import Classifier, Machine, Trace

SAVED = Path(__file__).parent / "formats/scheduler-1.npz"


def random_trace(rng, jobs, nodes):
    arrivals = rng.uniform(0, 0.2 * jobs, jobs).round(1)
    return Trace.of(arrivals, rng.lognormal(0, 0.5, jobs), rng.integers(nodes, size=jobs) // 2, rng.random(jobs))


def slow_run(machine, trace, placed=None):
    """With no placement given, it is greedy."""
    free, latencies = [[0.0] * machine.cores for _ in range(machine.nodes)], np.zeros(len(trace))
    for job in sorted(range(len(trace)), key=lambda job: trace.arrivals[job]):
        home = int(trace.homes[job])
        slowdowns = [1 + trace.memory[job] * (machine.remote - 1) * (home ^ n).bit_count() for n in range(len(free))]
        ends = [max(min(f), trace.arrivals[job]) + trace.works[job] * s for f, s in zip(free, slowdowns, strict=True)]
        node = np.argmin(ends) if placed is None else placed[job]
        free[node][np.argmin(free[node])], latencies[job] = ends[node], ends[node] - trace.arrivals[job]
    return latencies


@pytest.fixture(scope="module")
def classifier():
    return Classifier.taught(Machine())


def command(*arguments):
    return CliRunner().invoke(app, ["schedule", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("machine", [Machine(1, 1), Machine(3, 2, 1.5), Machine(2, 7, 3)])
def test_the_simulator_and_the_heuristics_match_a_plain_loop(machine):
    trace = random_trace(np.random.default_rng(0), 300, machine.nodes)
    trace = Trace.of(trace.arrivals / 4, trace.works, trace.homes, trace.memory)
    for scheduler in numa.round_robin, numa.at_home, numa.teacher:
        nodes, latencies = scheduler(machine, trace)
        assert latencies == pytest.approx(slow_run(machine, trace, nodes))
    assert numa.greedy(machine, trace).latencies == pytest.approx(slow_run(machine, trace))
    turns = numa.round_robin(machine, trace).nodes[np.argsort(trace.arrivals, kind="stable")]
    assert (turns == np.arange(300) % machine.nodes).all()


@pytest.mark.parametrize(("machine", "jobs"), [(Machine(3, 1), 7), (Machine(2, 2), 10), (Machine(4, 1, 1.5), 6)])
def test_the_teacher_finds_what_exhaustive_search_does_and_greedy_does_not(machine, jobs):
    traces = [random_trace(np.random.default_rng(seed), jobs, machine.nodes) for seed in range(15)]
    least, taught, greedy = (
        [scheduler(machine, trace).latencies.max() for trace in traces]
        for scheduler in (numa.exhaustive, numa.teacher, numa.greedy)
    )
    assert taught == pytest.approx(least)
    assert np.mean(greedy) > 1.05 * np.mean(least)


def test_exhaustive_search_tries_everything():
    machine, trace = Machine(3, 1), random_trace(np.random.default_rng(0), 5, 3)
    least = min(slow_run(machine, trace, placed).max() for placed in itertools.product(range(3), repeat=5))
    assert numa.exhaustive(machine, trace).latencies.max() == pytest.approx(least)


def test_one_enormous_job_does_not_blind_the_teacher():
    trace = numa.generate(Machine(), 3000, 0.6)
    trace.works[10] = 1e9
    taught, greedy = (np.delete(each(Machine(), trace).latencies, 10) for each in (numa.teacher, numa.greedy))
    assert taught.mean() < 1.1 * greedy.mean()


def test_the_classifier_is_near_the_teacher_and_beats_the_heuristics_on_a_hot_spot(classifier):
    trace = numa.generate(Machine(), 20_000, 0.86, 0.6, seed=7)
    worst = {name: each.latencies.max() for name, each in numa.compared(Machine(), trace, classifier).items()}
    assert worst["classifier"] < min(1.3 * worst["teacher"], worst["greedy"], worst["round-robin"], worst["home"])
    assert Classifier.load(SAVED)(Machine(), trace).latencies.max() < worst["greedy"]


def test_the_classifier_sees_neither_the_future_nor_the_unit_of_time(classifier):
    trace = numa.generate(Machine(), 2000, 0.9, 0.5)
    nodes, latencies = classifier(Machine(), trace)
    assert latencies == pytest.approx(slow_run(Machine(), trace, nodes))
    shorter = Trace.of(1024 * trace.arrivals[:900], 1024 * trace.works[:900], trace.homes[:900], trace.memory[:900])
    assert np.array_equal(classifier(Machine(), shorter).nodes, nodes[:900])
    with pytest.raises(OptionError, match="was taught for"):
        classifier(Machine(cores=2), trace)


def test_generated_traces_have_the_load_and_skew_asked_for():
    even, skewed = (numa.generate(Machine(), 4000, load, skew) for load, skew in ((0.5, 0), (0.8, 0.9)))
    assert (Machine().load(even), Machine().load(skewed)) == pytest.approx((0.5, 0.8), rel=0.01)
    assert np.array_equal(even.works, skewed.works)
    assert np.bincount(even.homes.astype(int)).max() < 1100 and np.bincount(skewed.homes.astype(int)).max() > 3500


def test_the_command_compares_saves_and_writes_placements(classifier, tmp_path):
    trace = numa.generate(Machine(), 2000, 0.9)
    trace.save(path := tmp_path / "trace.csv")
    done = command(path, "--save", tmp_path / "saved.npz", "--placements", tmp_path / "placed.csv")
    assert done.stdout.startswith("scheduler,worst,p99,mean,remote\nround-robin,") and "90% busy" in done.stderr
    _, nodes, latencies = np.loadtxt(tmp_path / "placed.csv", delimiter=",", skiprows=1).T
    assert np.array_equal(nodes, classifier(Machine(), trace).nodes)
    found = json.loads(command(path, "--model", tmp_path / "saved.npz", "--json").stdout)
    assert {row["scheduler"]: row["worst"] for row in found}["classifier"] == latencies.max()
    Trace.of(trace.arrivals, trace.works, trace.homes + 1, trace.memory).save(path)
    assert (
        command(path, "--model", tmp_path / "saved.npz", "--placements", tmp_path / "placed.csv").stdout == done.stdout
    )
    assert np.array_equal(np.loadtxt(tmp_path / "placed.csv", delimiter=",", skiprows=1)[:, 1], nodes + 1)


def test_odd_cells_give_finite_latencies_or_a_message(classifier, tmp_path):
    rng, scheduled = np.random.default_rng(0), 0
    for _ in range(50):
        cells = np.array([["arrival", "work", "home", "memory"], *[[at, 2, at % 4, 0.5] for at in range(6)]], object)
        cells[rng.integers(7), rng.integers(4)] = rng.choice(["", "0", "1", "3", "-1", "1e30", "1e-30", "1e308", "x"])
        np.savetxt(tmp_path / "trace.csv", cells, "%s", ",")
        with contextlib.suppress(IsocortexError):
            trace = Trace.read(Frame(tmp_path / "trace.csv"))
            for each in classifier(Machine(), trace), numa.teacher(Machine(), trace, 8):
                assert np.isfinite(each.latencies).all() and (each.latencies >= trace.works).all()
            scheduled += 1
    assert 10 < scheduled < 40


@pytest.mark.parametrize(
    "text",
    [
        "0,2,1\n1.5,3,0\n",
        "Job ID;NUMA node;Submit Time;Run time (s)\n7;1;0;2\n8;0;1,5;3\n",
        "arrival,duration_s,homeNode\n2024-03-01 23:59:59,2,1\n2024-03-02 00:00:00.5,3,0\n",
    ],
)
def test_traces_are_read_as_people_write_them(text, tmp_path):
    (tmp_path / "trace.csv").write_text(text)
    trace = Trace.read(Frame(tmp_path / "trace.csv"))
    assert np.array([*vars(trace).values()]).tolist() == [[0, 1.5], [2, 3], [1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("arrival,work\n0,1\n", [], "no column for each job's home.*--home"),
        ("arrival,duration,cost,home\n0,1,1,0\n", [], "several columns for each job's work"),
        ("arrival,work,home\n0,1,0\n1,-1,0\n", [], "line 3: '-1' in column 'work' is not a time above 0"),
        ("arrival,work,home\n0,1,0\n,1,0\n", [], "line 3: '' in column 'arrival'"),
        ("arrival,work,home\n0,1,0.5\n", [], "line 2: '0.5' in column 'home' is not a node"),
        ("arrival,work,home,memory\n0,1,0,512\n", [], "'memory' is not a share"),
        ("arrival,work,home\n0,1,5\n", ["--nodes", 4], "data on node 5"),
        ("arrival,work,home\n0,1,0\n", ["--cores", 0], "number of cores"),
        ("arrival,work,home\n0,1,0\n", ["--model", SAVED, "--cores", 2], "was taught for"),
    ],
)
def test_mistakes_are_named(text, options, message, tmp_path):
    (tmp_path / "trace.csv").write_text(text)
    with pytest.raises(IsocortexError, match=message):
        command(tmp_path / "trace.csv", *options)
