"""`isocortex run` with PyNN scripts. It takes over its process, so each case starts a new one."""

import json
import subprocess
import sys

import pytest

NETWORK = """
sim.setup(timestep=0.1)
cells = sim.Population(20, sim.IF_curr_exp(i_offset=1.0), label="cells")
sim.Projection(cells, cells, sim.OneToOneConnector(), sim.StaticSynapse(weight=0.1))
cells.record("spikes")
cells[:2].record("v")
sim.run(50)
"""


@pytest.fixture
def run(tmp_path):
    def run(source, *arguments, status=0):
        (tmp_path / "script.py").write_text(source)
        command = [sys.executable, "-m", "isocortex", "run", "script.py", *arguments]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False)
        assert result.returncode == status, result.stderr
        return result

    return run


def test_every_backend_is_ours_and_nothing_else_is_imported(run):
    source = """
rows = 3
from pyNN.nest import *
import pyNN.neuron, pyNN.brian2 as brian, sys, isocortex.pynn as ours
from pyNN import nest
assert nest is pyNN.neuron is brian is ours and Population is ours.Population and rows == 3
assert not {"nengo", "nest", "neuron", "brian2"} & sys.modules.keys()
import pyNN.nest.simulator
"""
    assert "pyNN.nest.simulator is internal" in run(source, status=1).stderr


@pytest.mark.parametrize(("given", "name"), [((), "isocortex"), (("nest",), "nest")])
def test_get_simulator_with_and_without_a_name(run, given, name):
    source = """
from pyNN.utility import get_simulator
sim, options = get_simulator(("benchmark", ""), ("--size", "", {"type": int}))
print(sim.__name__, options.simulator, options.benchmark, options.size)
"""
    assert run(source, *given, "CUBA", "--size", "3").stdout.split() == ["isocortex.pynn", name, "CUBA", "3"]


def test_options_summary_and_report(run, tmp_path):
    source = f"import pyNN.nest as sim\n{NETWORK}sim.reset()\n{NETWORK}sim.run(50)\nsim.end()"
    summary = json.loads(run(source, "--json", "--threads", "1", "--dtype", "float32", "--report", "out.html").stdout)
    assert (summary["simulator_count"], summary["simulated_seconds"]) == (2, pytest.approx(0.15))
    for simulator, steps in zip(summary["simulators"], (500, 1000), strict=True):
        assert (simulator["dtype"], simulator["threads"], simulator["size"]["synapses"]) == ("float32", 1, 20)
        assert sum(simulator["time_shares"].values()) == pytest.approx(1)
        described = [(probe["kind"], probe["shape"], probe["problem"]) for probe in simulator["probes"]]
        assert described == [("spikes", [steps, 20], None), ("values", [steps + 1, 2], None)]
    assert (tmp_path / "out.html").read_text().count("<img") == 4


def test_spawned_children_get_the_backend_too(run):
    source = """
import multiprocessing, pyNN.nest as sim
def dtype():
    sim.setup()
    return f"{sim.__name__} {sim.simulator.state.dtype}"
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(dtype))
"""
    assert run(source, "--dtype", "float32").stdout.strip() == "isocortex.pynn float32"


def test_time_is_refused(run):
    assert "--time does not apply" in run(f"import isocortex.pynn as sim\n{NETWORK}", "--time", "1", status=1).stderr
