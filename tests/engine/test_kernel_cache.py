import os
import subprocess
import sys

SCRIPT = """
import sys, nengo
from isocortex.nengo import Simulator
with nengo.Network(seed=0) as network:
    ensemble = nengo.Ensemble(50, 1)
    nengo.Connection(nengo.Node(0.5), ensemble)
    probe = nengo.Probe(ensemble, synapse=0.05)
with Simulator(network, progress_bar=False) as sim:
    sim.run(0.5)
print(sim.data[probe][-1, 0], "numba" in sys.modules)
"""


def start(cache):
    environment = os.environ | {"ISOCORTEX_CACHE": str(cache)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", SCRIPT], env=environment, text=True, **pipes)


def test_processes_that_compile_at_once_leave_a_whole_cache_and_damage_heals(tmp_path):
    outputs = [process.communicate() for process in [start(tmp_path) for _ in range(3)]]
    (value,) = {output.split()[0] for output, _ in outputs}
    assert abs(float(value) - 0.5) < 0.1
    assert any("compiling kernels" in errors for _, errors in outputs)
    assert start(tmp_path).communicate() == (f"{value} False\n", "")

    damaged = next(tmp_path.rglob("*sums*.bin"))
    damaged.write_bytes(damaged.read_bytes()[:-10])
    assert start(tmp_path).communicate()[0] == f"{value} True\n"
