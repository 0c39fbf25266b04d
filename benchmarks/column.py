"""The spiking column beside the same script on NEST; Izhikevich's network; and the search for groups.

Usage: python benchmarks/column.py [--peer-python PATH] [--seconds S] [--side N] [--column-only]
"""

import argparse
import importlib
import json
import runpy
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

WARM_UP = 500.0


def speed(network, seconds):
    """Times real time, and the mean rate in Hz."""
    network.cells.record("spikes")
    network.sim.run(WARM_UP)
    before, start = network.cells.mean_spike_count(), time.perf_counter()
    network.sim.run(1000 * seconds)
    return seconds / (time.perf_counter() - start), (network.cells.mean_spike_count() - before) / seconds


def as_peer(source, file, seconds):
    """This Python has NEST, and not Isocortex."""
    arrays = {name: array if array.ndim else array.item() for name, array in np.load(file).items()}
    sim, build = importlib.import_module("pyNN.nest"), runpy.run_path(source)["Network"]
    network = build(sim, SimpleNamespace(**arrays), dendritic_share=1.0, threads=2, spike_precision="on_grid")
    print(json.dumps(speed(network, seconds)))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--peer-python", metavar="PATH", help="an interpreter with NEST")
    parser.add_argument("--seconds", type=float, default=5.0, help="of model time")
    parser.add_argument("--side", type=int, default=8, help="in minicolumns")
    parser.add_argument("--column-only", action="store_true")
    parser.add_argument("--as-peer", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        as_peer(*options.as_peer, options.seconds)
        return

    import isocortex.pynn as sim
    from isocortex.models.column import Network, column_circuit, find_groups, network
    from isocortex.models.column.spnet import Spnet, random_circuit

    circuit, line = column_circuit(options.side), "{}: {:.3g} times real time, at {:.1f} Hz"
    print(
        f"The column has {circuit.size:,} cells and {len(circuit.pre):,} synapses, {circuit.plastic.sum():,} plastic."
    )
    for threads, share in ((1, 0.0), (2, 0.0), (2, 1.0)):
        title = f"{threads} threads, {'dendritic' if share else 'axonal'} delays"
        print(
            line.format(title, *speed(Network(sim, circuit, dendritic_share=share, threads=threads), options.seconds)),
            flush=True,
        )
    if options.peer_python:
        with tempfile.TemporaryDirectory() as folder:
            np.savez(file := Path(folder, "circuit.npz"), **vars(circuit))
            command = [
                options.peer_python,
                __file__,
                f"--seconds={options.seconds}",
                "--as-peer",
                network.__file__,
                file,
            ]
            output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        print(line.format("NEST, 2 threads, dendritic delays", *json.loads(output.splitlines()[-1])), flush=True)
    if options.column_only:
        return
    spnet = Spnet(sim, random_circuit())
    sim.run(80_000)
    print(line.format("Izhikevich's network", *speed(spnet, options.seconds)))
    learned, mothers = spnet.learned(), np.arange(0, 800, 20)
    inputs = np.bincount(learned.post[learned.weight >= 0.95 * learned.strongest])[mothers]
    find_groups(learned, mothers=[0])
    start = time.perf_counter()
    find_groups(learned, mothers=mothers)
    seconds, triplets = time.perf_counter() - start, (inputs * (inputs - 1) * (inputs - 2) / 6).sum()
    print(f"The search: {triplets / seconds:,.0f} triplets a second")


if __name__ == "__main__":
    main()
