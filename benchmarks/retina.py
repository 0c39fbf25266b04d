"""The retina's speed, and the grouping model's beside pyNN.nest on the same script and the same ganglion spikes.

Usage: python benchmarks/retina.py [retina] [grouping] [--layers N ...] [--peer-python PYTHON_WITH_NEST]

NEST's Python cannot run the retina, so it is handed the spikes, and only our side pays for making them. Its synapses
are made in bulk, since PyNN's own FromListConnector would take many minutes.
"""

import argparse
import pickle
import subprocess
import sys
import tempfile
import time
import types
from pathlib import Path

import numpy as np

SHAPE, THREADS = (50, 50), 2
# Ms: before the selection, then until timing starts, then timed in one run, then timed in a loop of short runs.
UNSELECTED, SETTLING, TIMED, LOOPED, TURN = 100, 200, 300, 30, 10
SELECTION = 14, 14, 1, 8


def timed(action, *arguments):
    start = time.perf_counter()
    result = action(*arguments)
    return time.perf_counter() - start, result


def in_turns(model, frames, turn, duration):
    """Seconds per simulated second, the median of three, with a new frame at each turn."""

    def loop():
        for index in range(duration // turn):
            model.run(turn, frames[index * turn // 40 % len(frames)])

    return np.median([timed(loop)[0] for _ in range(3)]) * 1000 / duration


def retina():
    from isocortex.models.retina import Retina

    print("Retina, seconds per simulated second, by ms in each call:")
    for side, duration in (128, 400), (512, 40):
        frames = 200 * np.random.default_rng(0).random((4, side // 8, side // 8)).repeat(8, 1).repeat(8, 2)
        for threads in range(1, THREADS + 1):
            model = Retina((side, side), threads=threads)
            model.run(50, frames[0])
            costs = ", ".join(f"{turn}: {in_turns(model, frames, turn, duration):.2f}" for turn in (40, 5, 1))
            print(f"  {side} by {side}, {threads} threads: {costs}")


def grouping(layers, peer_python):
    from isocortex.models.grouping import Grouping, stimuli

    light = stimuli.kanizsa(SHAPE)
    start, model = time.perf_counter(), Grouping(SHAPE, layers=layers, threads=THREADS)
    runs = [model.run(1, light)]
    built = time.perf_counter() - start
    runs.append(model.run(UNSELECTED - 1))
    model.select(*SELECTION)
    runs.append(model.run(SETTLING))
    seconds, seen = timed(model.run, TIMED)
    looped, turns = timed(lambda: [model.run(TURN) for _ in range(LOOPED // TURN)])
    size = f"{model.network.neurons:,} neurons and {model.network.synapses:,} synapses"
    print(f"Grouping with {layers} layers: {size}, built in {built:.1f} s. Seconds per simulated second:")
    frames = [np.roll(light, shift, axis=1) for shift in (0, 1, 2, 1)]
    costs = ", ".join(f"{turn}: {in_turns(model, frames, turn, 200):.2f}" for turn in (200, 10, 5, 1))
    print(f"  With the retina, by ms in each call: {costs}")
    if not peer_python:
        return
    spikes = tuple(map(np.concatenate, zip(*(run.spikes for run in (*runs, seen, *turns)), strict=True)))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "exchange")
        path.write_bytes(pickle.dumps((layers, [each.tolist() for each in spikes])))
        subprocess.run([peer_python, __file__, "--as-peer", path], check=True, stdout=subprocess.DEVNULL)
        peer = pickle.loads(path.read_bytes())
    for title, ours, theirs, duration in (
        ("In one run", seconds, peer["seconds"], TIMED),
        (f"Fed every {TURN} ms", looped, peer["looped"], LOOPED),
    ):
        print(f"  {title}: {1000 * ours / duration:.2f}, NEST {1000 * theirs / duration:.1f}: {theirs / ours:.1f}x")
    for name in ("v2", "v4"):
        ours = np.rint(seen[name] * TIMED / 1000).ravel()
        alike = np.corrcoef(ours, peer[name])[0, 1]
        print(f"  {name}: {ours.sum():,.0f} spikes, NEST {sum(peer[name]):,}; cells' counts correlate by {alike:.4f}")


def as_peer(path):
    import nest
    import pyNN.nest as sim

    # The network's modules need only NumPy. Their packages' own imports need our engine, so they are passed over.
    source = Path(__file__).parent.parent / "src"
    for name in ("isocortex", "isocortex.models.retina", "isocortex.models.grouping"):
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(source.joinpath(*name.split(".")))]
    from isocortex.models.grouping.network import LONGEST_DELAY, TIME_STEP, Laminart

    def bulk_projection(pre, post, connector, synapse, receptor_type):
        table, given = connector.conn_list, synapse.parameter_space
        weights = table[:, 2] if connector.column_names else np.full(len(table), given["weight"].base_value)
        ends = (np.array(cells.all_cells, int)[table[:, side].astype(int)] for side, cells in enumerate((pre, post)))
        delays = np.full(len(table), given["delay"].base_value)
        nest.Connect(
            *ends, "one_to_one", {"synapse_model": "static_synapse", "weight": 1000 * weights, "delay": delays}
        )

    sim.Projection = bulk_projection
    layers, spikes = pickle.loads(path.read_bytes())
    cells, times = map(np.array, spikes)
    sim.setup(TIME_STEP, TIME_STEP, max_delay=LONGEST_DELAY, threads=THREADS, spike_precision="on_grid")
    network, recorders = Laminart(sim, SHAPE, layers=layers), {}
    for name in ("v2", "v4"):
        recorders[name] = nest.Create("spike_recorder")
        nest.Connect(network.sheets[name].cells.node_collection, recorders[name])

    def feed(duration):
        due = (times > sim.get_current_time()) & (times <= sim.get_current_time() + duration)
        network.ganglion.send((cells[due], times[due]))

    # For the long run NEST has its input beforehand, which is its fastest way.
    start = UNSELECTED + SETTLING
    feed(start + TIMED)
    sim.run(UNSELECTED)
    network.select(*SELECTION)
    sim.run(SETTLING)
    result = {"seconds": timed(sim.run, TIMED)[0]}
    result["looped"] = timed(lambda: [(feed(TURN), sim.run(TURN)) for _ in range(LOOPED // TURN)])[0]
    for name, recorder in recorders.items():
        events, sheet = recorder.get("events"), network.sheets[name]
        senders = np.array(events["senders"])[np.abs(np.array(events["times"]) - start - (TIMED + 1) / 2) < TIMED / 2]
        counts = np.bincount(senders - int(sheet.cells.first_id), minlength=sheet.cells.size)
        result[name] = counts[sheet.numbers].ravel().tolist()
    path.write_bytes(pickle.dumps(result))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["retina", "grouping"])
    parser.add_argument("--layers", type=int, nargs="+", default=[2, 3])
    parser.add_argument("--peer-python")
    parser.add_argument("--as-peer", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        return as_peer(options.as_peer)
    if "retina" in options.parts:
        retina()
    for layers in options.layers if "grouping" in options.parts else ():
        grouping(layers, options.peer_python)
    return None


if __name__ == "__main__":
    main()
