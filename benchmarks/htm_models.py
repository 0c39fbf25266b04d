"""Pooler and memory beside htm.core and BrainBlocks, if they can be imported, with learning on.

Usage: python benchmarks/htm_models.py [--long RECORDS [--max-segments N]]. ISOCORTEX_DATA must hold nab/.
"""

import argparse
import importlib.util
import time

import numpy as np
import psutil

from isocortex import htm
from isocortex.reproduce.htm.digits import digit_sequences
from isocortex.reproduce.htm.nab import nab_windows, read_series

STREAM = {"potential_share": 0.8, "increment": 0.003, "decrement": 0.0005, "density": 41 / 2048}
DIGITS = {"radius": 7, "inhibition_radius": 6, "boost_strength": 3.0, "density": 0.04}


def encoded(values, times):
    encoder = htm.Joined([htm.RandomDistributedEncoder(np.ptp(values) / 130), htm.DateEncoder()])
    return encoder.encode_all([values, times])


def level(rows, columns, cells, options, threads=None):
    pooler = htm.SpatialPooler(rows.shape, columns, **options)
    pooler.step(rows[0], learn=False)
    return htm.Level(pooler, htm.TemporalMemory(columns, cells), threads)


def htm_core(ours):
    from htm.bindings.algorithms import SpatialPooler, TemporalMemory
    from htm.bindings.sdr import SDR

    pooler, memory = ours.pooler, ours.memory
    inputs, columns = SDR(list(pooler.input_shape)), SDR(list(pooler.column_shape))
    theirs = SpatialPooler(
        inputs.dimensions,
        columns.dimensions,
        potentialRadius=pooler.radius or inputs.size,
        potentialPct=pooler.potential_share,
        globalInhibition=pooler.inhibition_radius is None,
        localAreaDensity=pooler.density,
        stimulusThreshold=pooler.stimulus_threshold,
        synPermInactiveDec=pooler.decrement,
        synPermActiveInc=pooler.increment,
        synPermConnected=pooler.connected,
        boostStrength=pooler.boost_strength,
        wrapAround=False,
    )
    # The memories' other defaults are the same.
    sequences = TemporalMemory(columns.dimensions, memory.cells_per_column, maxSynapsesPerSegment=memory.max_synapses)

    def step(row):
        inputs.sparse = row.active
        theirs.compute(inputs, True, columns)
        sequences.compute(columns, True)
        return sequences.anomaly

    return step


def brainblocks(ours):
    """Another algorithm at the same sizes. It has no topology."""
    from brainblocks.blocks import BlankBlock, PatternPooler, SequenceLearner

    columns = int(np.prod(ours.pooler.column_shape))
    source = BlankBlock(num_s=int(np.prod(ours.pooler.input_shape)))
    pooler = PatternPooler(num_s=columns, num_as=round(ours.pooler.density * columns))
    learner = SequenceLearner(num_c=columns, num_spc=ours.memory.cells_per_column, num_rpd=20, d_thresh=13)
    pooler.input.add_child(source.output, 0)
    learner.input.add_child(pooler.output, 0)

    def step(row):
        source.feedforward()
        source.output.acts = row.active.tolist()
        pooler.feedforward(learn=True)
        learner.feedforward(learn=True)
        return learner.get_anomaly_score()

    return step


def timed(run, count, clock=time.perf_counter):
    start = clock()
    anomaly = np.mean(run())
    return 1e6 * (clock() - start) / count, anomaly


def compare(name, rows, *model):
    singles, peers = list(rows), {"htm": htm_core, "brainblocks": brainblocks}
    level(rows, *model).run(rows[:10])
    shared, alone, stepped = level(rows, *model), level(rows, *model, threads=1), level(rows, *model)
    found = [timed(lambda each=each: each.run(rows).anomaly, len(rows)) for each in (shared, alone)]
    for step in [stepped.step] + [importlib.util.find_spec(module) and make(stepped) for module, make in peers.items()]:
        found.append(timed(lambda step=step: list(map(step, singles)), len(rows)) if step else (np.nan, np.nan))
    times = " | ".join(f"{each:.1f}" for each, _ in found)
    ratios = " / ".join(f"{found[3][0] / each:.1f}" for each, _ in found[:3])
    print(f"| {name} | {times} | {ratios} | {found[0][1]:.3f} / {found[3][1]:.3f} |", flush=True)


def long_run(count, max_segments):
    """A daily cycle with noise and a wandering level, which never stops bringing new patterns."""
    rng, parts, model, drift = np.random.default_rng(0), 10, None, 0.0
    encoder = htm.Joined([htm.RandomDistributedEncoder(0.03), htm.DateEncoder()])
    memory = htm.TemporalMemory(punishment=0.01, max_synapses=32, max_segments=max_segments)
    print("| Records | Processor µs per record | Segments | MiB |\n|---|---|---|---|")
    for part in range(parts):
        seconds = 0.0
        for steps in np.array_split(np.arange(part * count // parts, (part + 1) * count // parts), 20):
            levels = drift + rng.normal(0, 0.002, len(steps)).cumsum()
            values, drift = levels + np.sin(steps * 2 * np.pi / 288) + rng.normal(0, 0.05, len(steps)), levels[-1]
            rows = encoder.encode_all([values, np.datetime64("2000-01-01") + steps * np.timedelta64(5, "m")])
            model = model or htm.Level(htm.SpatialPooler(rows.size, **STREAM), memory, threads=1)
            seconds += timed(lambda model=model, rows=rows: model.run(rows).anomaly, count // parts, time.process_time)[
                0
            ]
        size = psutil.Process().memory_info().rss / 2**20
        print(f"| {steps[-1] + 1:,} | {seconds:.1f} | {model.memory.segment_count:,} | {size:.0f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", type=int, metavar="RECORDS")
    parser.add_argument("--max-segments", type=int, default=4096)
    if (options := parser.parse_args()).long:
        long_run(options.long, options.max_segments)
    else:
        print(
            "| Stream | `run` | One thread | `step` | htm.core | BrainBlocks | Ratios | Anomaly |\n" + "|---" * 8 + "|"
        )
        for stream in ("nyc_taxi", "machine_temperature_system_failure"):
            times, values = read_series(nab_windows()[0] / "realKnownCause" / f"{stream}.csv")
            compare(stream, encoded(values, times), (2048,), 32, STREAM)
        compare("digits", digit_sequences("train", 1000, np.random.default_rng(0))[0], (32, 32), 4, DIGITS)
