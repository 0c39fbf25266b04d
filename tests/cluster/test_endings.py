"""A job that goes wrong must end, and say why. One that hangs is stopped by the launcher's limit, and fails here."""

import json
import subprocess
import sys

import pytest
from jobs import launch

PYNN = """
import os, signal, sys
import isocortex.pynn as sim
sim.setup()
cells = sim.Population(512, sim.IF_curr_exp(i_offset=1.0))
sim.Projection(cells, cells, sim.FixedProbabilityConnector(0.1), sim.StaticSynapse(weight=0.01))
cells.record("spikes")
sim.run(1)
last = sim.rank() == sim.num_processes() - 1
"""
NENGO = """
import os, nengo, numpy as np
from isocortex.nengo import Simulator
def run(output, transform=1):
    with nengo.Network(seed=0) as network:
        array = nengo.networks.EnsembleArray(50, 8)
        nengo.Connection(nengo.Node(output, size_out=8), array.input, transform=transform)
        nengo.Connection(array.output, array.input)
    with Simulator(network, progress_bar=False) as sim:
        sim.run(1e6)
"""
LONG_RUN = "\nsim.run(1e9)"
ENDINGS = {
    "exception": (PYNN + "if last: raise KeyError('lost')" + LONG_RUN, ["KeyError: 'lost'", "rank 1 failed"]),
    "before joining": ("import os\nassert os.environ['PMI_RANK'] == '0'" + PYNN, ["ended before it had joined"]),
    "exit": (PYNN + "if last: sys.exit(0)" + LONG_RUN, ["rank 1 is at the end of its script"]),
    "lone gather": (PYNN + "if not last: cells.get_data()", ["rank 0 is at gathering the data of population 0"]),
    "other length": (PYNN + "sim.run(10 + last)", ["rank 1 is at a run from step 10 to 120"]),
    "killed": (PYNN + "if last: signal.setitimer(signal.ITIMER_REAL, 0.3)" + LONG_RUN, ["signal 14"]),
    "interrupt": (
        PYNN + "import threading\nif last: threading.Timer(0.3, signal.raise_signal, [2]).start()" + LONG_RUN,
        ["KeyboardInterrupt", "rank 1 stopped"],
    ),
    "other cells": (PYNN + "sim.Population(5, sim.IF_curr_exp(cm=1.0 + last))" + LONG_RUN, ["different cells"]),
    "caught in a node": (
        NENGO + "try: run(lambda t: [1 / (t < 0.1)] * 8)\nexcept Exception: pass",
        ["ZeroDivisionError", "rank 0 stopped"],
    ),
    "other weights": (
        NENGO + "run([0] * 8, np.random.default_rng(os.getpid()).normal(size=8))",
        ["different networks"],
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_whole_job_ends_with_a_message(ending):
    script, phrases = ENDINGS[ending]
    done = launch(2, "-c", script, MPIEXEC_TIMEOUT="120")
    assert done.returncode
    assert "TIMED OUT" not in done.stdout + done.stderr
    assert [phrase for phrase in phrases if phrase not in done.stdout + done.stderr] == []


def test_without_mpi4py_a_job_is_refused():
    done = launch(2, "-c", "import sys; sys.modules['mpi4py'] = None; import isocortex.pynn")
    assert done.returncode
    assert "pip install '.[mpi]'" in done.stderr


def test_ranks_can_be_left_separate_and_children_are():
    count = "import isocortex.pynn as sim; print(sim.num_processes())"
    assert launch(2, "-c", count, ISOCORTEX_MPI="0").stdout.split() == ["1", "1"]
    parent = (
        f"import subprocess, sys, isocortex.nengo; subprocess.run([sys.executable, '-c', {count[:26]!r}], check=True)"
    )
    assert launch(2, "-c", parent).returncode == 0


def test_the_run_command_starts_ranks_and_reports_once(tmp_path):
    script = (
        PYNN.replace("isocortex.pynn", "pyNN.nest") + "sim.run(99)\nprint(f'of {sim.num_processes()} {sys.argv[1:]}')"
    )
    (tmp_path / "model.py").write_text(script)
    command = [
        sys.executable,
        "-m",
        "isocortex",
        "run",
        "model.py",
        "--ranks",
        "2",
        "--json",
        "--report",
        "r.html",
        "-x",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("of 2 ['-x']") == 2
    (simulator,) = json.loads(done.stdout)["simulators"]
    assert simulator["probes"][0]["shape"] == [1000, 512]
    assert (tmp_path / "r.html").exists()
