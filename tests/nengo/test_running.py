import importlib.metadata
import io
import os
import signal
import sys
import threading
import tracemalloc

import nengo
import numpy as np
import pytest
from custom_parts import Total, custom_network
from nengo.exceptions import BuildError, SimulationError
from nengo.utils.progress import ProgressBar

from isocortex.errors import OptionError, StateError, TooLargeError
from isocortex.nengo import PythonFallbackWarning, Simulator


def channel(source=0.5, neurons=40, noise=None, label=None):
    with nengo.Network(seed=0) as network:
        network.input = nengo.Node(source, size_out=1)
        network.ensemble, output = nengo.Ensemble(neurons, 1, noise=noise), nengo.Node(size_in=1)
        nengo.Connection(network.input, network.ensemble)
        network.connection = nengo.Connection(network.ensemble, output)
        network.probe = nengo.Probe(output, synapse=0.01, label=label)
    return network


def result(network, seconds=0.1, **options):
    with Simulator(network, **options) as sim:
        sim.run(seconds)
    return sim.data[network.probe]


def test_is_a_registered_backend():
    assert importlib.metadata.entry_points(group="nengo.backends")["isocortex"].load() is Simulator


def test_users_own_parts_match_the_reference_with_one_warning():
    networks = custom_network(), custom_network()
    with nengo.Simulator(networks[0]) as reference:
        reference.run(0.1)
    with pytest.warns(PythonFallbackWarning) as warned, Simulator(networks[1], dtype="float64") as sim:
        sim.run(0.1)
    (warning,) = (w for w in warned if w.category is PythonFallbackWarning)
    assert all(name in str(warning.message) for name in ("Leaky", "Wander", "Forget"))
    for ours, theirs in zip(networks[1].probes, networks[0].probes, strict=True):
        assert sim.data[ours] == pytest.approx(reference.data[theirs], rel=1e-8, abs=1e-14)


@pytest.mark.parametrize("options", [{"threads": 0}, {"threads": 1.5}, {"dtype": "float16"}, {"dtype": None}])
def test_bad_options(options):
    with pytest.raises(OptionError):
        Simulator(channel(), **options)


@pytest.mark.parametrize("bad", [np.nan, np.inf, None, "text"])
def test_a_bad_value_from_a_node_names_it_and_keeps_the_data(bad):
    def faulty(t):
        return bad if t > 0.0105 else 0.5

    network = channel(faulty)
    with Simulator(network) as sim, pytest.raises(SimulationError, match="faulty"):
        sim.run(0.1)
    assert sim.data[network.probe] == pytest.approx(result(channel(), 0.01))
    assert len(sim.trange()) == 10


def test_an_unstable_loop_is_an_error():
    with nengo.Network() as network:
        loop = nengo.Node(size_in=1)
        nengo.Connection(nengo.Node(1.0), loop)
        nengo.Connection(loop, loop, transform=1e3)
    with Simulator(network) as sim, pytest.raises(SimulationError, match="NaN or infinite at t = "):
        sim.run(1.0)


def test_a_loop_with_no_synapse_is_refused():
    network = channel()
    with network:
        nengo.Connection(network.ensemble, network.ensemble, synapse=None)
    with pytest.raises(BuildError, match="loop"):
        Simulator(network)


def test_jobs_too_large_for_memory_are_refused():
    with pytest.raises(TooLargeError, match="This model needs"):
        Simulator(channel(neurons=10**11))
    with pytest.raises(TooLargeError, match="Solving the decoders"):
        Simulator(channel(neurons=10**6))
    with Simulator(channel()) as sim, pytest.raises(TooLargeError, match="record_to"):
        sim.run(1e10)


@pytest.mark.parametrize("source", [0.5, np.sin], ids=["compiled", "python"])
def test_ctrl_c_stops_between_steps_and_the_run_can_go_on(source, every_thread):
    network = channel(source)
    with Simulator(network, threads=2) as sim:
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            sim.run(3e4)
        assert 0 < len(sim.data[network.probe]) == sim.n_steps < 3e7
        sim.run(0.01)
    assert np.array_equal(sim.data[network.probe], result(network, sim.time))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_progress_bars_hear_of_a_long_run():
    class Bar(ProgressBar):
        def __init__(self):
            self.seen = []

        def update(self, progress):
            self.seen.append(progress.progress)

    bar = Bar()
    with Simulator(channel(lambda t: threading.Event().wait(0.001)), progress_bar=False) as sim:
        sim.run(0.3, progress_bar=bar)
    assert len(bar.seen) >= 2
    assert bar.seen == sorted(bar.seen)
    assert 0 < bar.seen[0] < bar.seen[-1] == 1


def test_single_steps_equal_one_run_and_old_arrays_never_change():
    network = channel(np.sin)
    with Simulator(network) as sim:
        sim.step()
        first = sim.data[network.probe]
        for _ in range(999):
            sim.step()
        whole, copy = sim.data[network.probe], sim.data[network.probe].copy()
        sim.clear_probes()
        sim.run(0.5)
    assert len(first) == 1
    assert np.array_equal(whole, copy)
    assert np.array_equal(whole, result(network, 1.0))


def test_nodes_can_read_and_clear_probes_during_a_run():
    seen = []

    def drain(t):
        seen.extend(sim.data.raw[network.probe][:] if t else ())
        if t:
            del sim.data.raw[network.probe][:]

    network = channel()
    with network:
        nengo.Node(drain, size_out=0)
    with Simulator(network) as sim:
        sim.run(0.6)
    assert np.array_equal(seen, result(channel(), 0.599))


def test_streamed_probes_keep_memory_flat_and_overwrite_nothing(tmp_path):
    network = channel(np.sin, neurons=500, label="../out put")
    with network:
        spikes = nengo.Probe(network.ensemble.neurons, sample_every=0.0015)
    with Simulator(network, record_to=tmp_path / "data") as sim:
        tracemalloc.start()
        sim.run(20)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < sim.data[spikes].nbytes / 3
        assert len(sim.data[spikes]) == len(sim.trange(sample_every=0.0015))
        sim.reset()
        sim.step()
    assert {path.name for path in (tmp_path / "data").iterdir()} >= {"out-put.npy", "out-put.2.npy", "probe-1.npy"}
    assert np.array_equal(np.load(tmp_path / "data" / "out-put.npy"), result(network, 20))
    assert len(sim.data[network.probe]) == 1


def test_a_sweep_equals_separate_runs():
    noise = nengo.processes.WhiteNoise(nengo.dists.Gaussian(0, 0.05))
    network, values = channel(np.cos, noise=noise), [0.2, np.sin, np.full((100, 1), -0.4)]
    with Simulator(network, threads=2) as sim:
        trials = sim.sweep(0.1, seeds=[1, 2, 3], inputs={network.input: values})
        assert sim.n_steps == 0
    for trial, seed, source in zip(trials, (1, 2, 3), (0.2, np.sin, -0.4), strict=True):
        assert trial[network.probe] == pytest.approx(result(channel(source, noise=noise), seed=seed))


@pytest.mark.parametrize("threshold", [0, np.inf], ids=["processes", "in turn"])
def test_each_trial_has_its_own_copy_of_python_code(threshold, monkeypatch):
    monkeypatch.setattr("isocortex.engine.sweep.WORTH_PROCESSES_SECONDS", threshold)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    with nengo.Network() as network:
        source, total = nengo.Node(0.0), nengo.Node(Total(), size_in=1, size_out=1)
        nengo.Connection(source, total, synapse=None)
        probe = nengo.Probe(total)
    with Simulator(network, threads=2) as sim:
        trials = sim.sweep(0.1, inputs={source: range(5)})
    assert [trial[probe][-1, 0] for trial in trials] == pytest.approx(range(5))


def test_bad_sweeps():
    network = channel()
    with Simulator(network) as sim:
        for options in ({}, {"seeds": [1], "inputs": {network.input: [1, 2]}}, {"inputs": {network.ensemble: [1]}}):
            with pytest.raises(OptionError):
                sim.sweep(0.1, **options)


def test_signals_can_be_read_and_changed_as_in_nengo():
    data = []
    for simulator, options in ((nengo.Simulator, {"optimize": False}), (Simulator, {"dtype": "float64"})):
        network = channel()
        with simulator(network, **options) as sim:
            sig = sim.model.sig
            voltage = sim.signals[sig[network.ensemble.neurons]["voltage"]]
            spikes = sim.signals[sig[network.ensemble.neurons]["out"]]
            sim.run(0.02)
            sim.signals[sig[network.input]["out"]] = -0.5
            for signal_ in (sig[network.connection]["weights"], sig[network.ensemble]["encoders"]):
                weights = sim.signals[signal_]
                weights.setflags(write=True)
                weights *= 0.5
            sim.run(0.02)
            voltage[:20] = 0.9
            sim.run(0.02)
            data.append(np.concatenate([sim.data[network.probe].ravel(), voltage, spikes]))
    assert data[1] == pytest.approx(data[0], abs=1e-9)


def test_a_signal_that_was_not_kept_is_an_error():
    network = channel()
    with Simulator(network) as sim:
        sim.step()
        with pytest.raises(StateError, match="not kept"):
            sim.signals[sim.model.sig[network.ensemble.neurons]["in"]]


def test_nengo_gui_drives_it(tmp_path, monkeypatch):
    from nengo_gui.guibackend import ModelContext
    from nengo_gui.page import Page, PageSettings

    script = tmp_path / "model.py"
    script.write_text(
        "import nengo\nwith nengo.Network() as model:\n"
        "    ensemble = nengo.Ensemble(30, 1)\n    nengo.Connection(nengo.Node(0.5), ensemble)\n"
    )
    (tmp_path / "model.py.cfg").write_text(
        "_viz_0 = nengo_gui.components.Value(ensemble)\n_viz_1 = nengo_gui.components.Voltage(ensemble)\n"
        "_viz_2 = nengo_gui.components.Raster(ensemble)\n"
    )
    monkeypatch.setattr(Page, "runner", lambda self: None)
    gui = type("Server", (), {"model_context": ModelContext(filename=str(script)), "component_uids": {}})
    page = Page(gui, str(script), PageSettings(backend="isocortex.nengo"))
    monkeypatch.setattr("sys.stdout", io.StringIO())
    page.build()
    assert isinstance(page.sim, Simulator), page.error
    page.locals["_viz_sim_control"].paused = False
    with page.sim:
        for _ in range(200):
            page.sim.step()
    shown = [np.frombuffer(frame, np.float32) for frame in page.locals["_viz_0"].data]
    assert np.mean([value for _, value in shown[100:]]) == pytest.approx(0.5, abs=0.1)
    packets = []
    page.locals["_viz_1"].update_client(type("Client", (), {"write_binary": packets.append}))
    assert len(packets) == 200
