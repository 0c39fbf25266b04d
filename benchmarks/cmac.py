"""The spiking CMAC beside NEST, the classical one beside boosted trees, the schedulers, and both commands.

Usage: python benchmarks/cmac.py [spiking] [classical] [schedulers] [commands] [--peer-python PYTHON]

All but `schedulers` need C-MAPSS's FD001 under ISOCORTEX_DATA. The peer's Python needs NEST and PyNN.
"""

import argparse
import importlib
import json
import runpy
import subprocess
import sys
import tempfile
import time
import types
from pathlib import Path

import numpy as np

SOURCE = Path(__file__).parent.parent / "src/isocortex/models/cmac"
TRIALS = 200


def timed(action, *arguments, **options):
    start = time.perf_counter()
    result = action(*arguments, **options)
    return time.perf_counter() - start, result


def fleet():
    """Features and capped lives for training, and features and true lives of the test engines."""
    from isocortex.models.rul import LifeModel
    from isocortex.reproduce.spiking.cerebellum import engines

    failed, running, lives = engines("FD001")
    model = LifeModel.trained(failed)
    return model, model.features(failed), np.minimum(failed.lives, 125), model.features(running)[running.lasts], lives


def run_network(backend, path, threads):
    """Seconds for TRIALS trials without STDP and with it, and the answers. NEST's Python has no Isocortex."""
    sys.modules.setdefault("isocortex.models.cmac.cells", types.SimpleNamespace(**runpy.run_path(SOURCE / "cells.py")))
    sim, given, results = importlib.import_module(backend), np.load(path), []
    for rate in (None, 1.0):
        sim.setup(timestep=0.25, min_delay=0.25, max_delay=25.0, threads=int(threads), spike_precision="on_grid")
        layout = int(given["size"]), given["tiles"][:, 0], given["tiles"][:, 1:], given["weights"]
        network = runpy.run_path(SOURCE / "network.py")["Network"](sim, *layout, rate)
        network.present(given["levels"][:2])
        seconds, answers = timed(network.present, given["levels"], given["references"] if rate else None)
        results.append([seconds, np.nan_to_num(answers).tolist()])
    return results


def spiking(peer_python):
    from isocortex.models.cmac import SpikingCMAC

    _, X, y, _, _ = fleet()
    model, rows = SpikingCMAC(resolution=3, max_trials=2000).fit(X, y), slice(0, 100 * TRIALS, 100)
    with tempfile.TemporaryDirectory() as folder:
        path, references = Path(folder, "network.npz"), np.interp(y[rows], model.targets_, model.times_)
        layout = {"size": model._levels_per_input * X.shape[1], "tiles": model.tiles_, "weights": model.weights_}
        np.savez(path, levels=model._levels(X[rows]), references=references, **layout)
        ours, peers = run_network("isocortex.pynn", path, 1), []
        for threads in "12" if peer_python else "":
            line = [peer_python, __file__, "--serve", "pyNN.nest", path, threads]
            peers.append(json.loads(subprocess.run(line, capture_output=True, check=True).stdout.splitlines()[-1]))
    for at, name in enumerate(("fixed", "STDP")):
        text = f"{len(model.tiles_)} tiles, {name}: {1e3 * ours[at][0] / TRIALS:.2f} ms a trial"
        if peers:
            seconds, answers = min(peer[at] for peer in peers)
            same = np.mean(np.equal(answers, ours[at][1]))
            text += (
                f"; NEST {1e3 * seconds / TRIALS:.1f} ms, {seconds / ours[at][0]:.0f}x; {same:.1%} of spikes the same"
            )
        print(text)


def classical(_):
    from sklearn.ensemble import HistGradientBoostingRegressor

    model, X, y, tested, lives = fleet()
    many = np.tile(X, (10, 1))
    for regressor in model.regressor, HistGradientBoostingRegressor(random_state=0):
        fit, predict = timed(regressor.fit, X, y)[0], timed(regressor.predict, many)[0] / len(many)
        error = np.sqrt(np.mean((regressor.predict(tested).clip(0, 125) - lives) ** 2))
        print(f"{type(regressor).__name__}: fit {fit:.2f} s, {1e6 * predict:.2f} µs a prediction, RMSE {error:.2f}")


def schedulers(_):
    from isocortex.models import numa

    for machine, jobs in (numa.Machine(), 100_000), (numa.Machine(), 1_000_000), (numa.Machine(8, 32), 100_000):
        numa.Classifier.taught(numa.Machine(1, 1))
        (seconds, classifier), trace = timed(numa.Classifier.taught, machine), numa.generate(machine, jobs, 0.8, 0.7)
        named = {"greedy": numa.greedy, "classifier": classifier, "teacher": numa.teacher}
        paces = ", ".join(f"{name} {1e6 * timed(each, machine, trace)[0] / jobs:.2f}" for name, each in named.items())
        print(f"{machine.nodes} x {machine.cores} cores, {jobs:,} jobs: taught in {seconds:.2f} s; µs a job: {paces}")


def commands(_):
    from isocortex.files.datasets import required_copy
    from isocortex.models import numa

    files = [required_copy("cmapss", f"{part}_FD001.txt.gz") for part in ("train", "test")]
    with tempfile.TemporaryDirectory() as folder:
        numa.generate(numa.Machine(), 100_000, 0.8, 0.7).save(trace := Path(folder, "trace.csv"))
        lines = {"rul": ["rul", *files], "rul --spiking": ["rul", *files, "--spiking"], "schedule": ["schedule", trace]}
        for name, line in lines.items():
            seconds, _ = timed(
                subprocess.run, [sys.executable, "-m", "isocortex", *line], capture_output=True, check=True
            )
            print(f"isocortex {name}: {seconds:.1f} s")


def main():
    parts = {part.__name__: part for part in (spiking, classical, schedulers, commands)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", choices=list(parts))
    parser.add_argument("--peer-python")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.peer_python)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        print(f"\n{json.dumps(run_network(*sys.argv[2:]))}")
    else:
        main()
