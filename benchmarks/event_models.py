"""Time isocortex.events: python benchmarks/event_models.py [files] [flow] [stereo] [stages] [convnet]

It needs ISOCORTEX_DATA, the extra `events`, and for the ConvNet's peer `pip install sinabs`. Each time is the median
of several runs, and includes the checking of events and the making of the result arrays.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from isocortex import events as ev
from isocortex.events import stimuli
from isocortex.events.convnet import PARAMETERS
from isocortex.models.event_convnet.datasets import event_data, load_cards, load_digits

STEP = 1000


def seconds(work, make=lambda: None, runs=5):
    """`work` is given what `make` builds, untimed."""
    times = []
    for _ in range(runs + 1):
        made, start = make(), time.perf_counter()
        work(made)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def report(name, events, taken):
    speed = np.ptp(events["t"]) / 1e6 / taken
    print(
        f"{name:58}{len(events):>11,} events {len(events) / taken / 1e6:7.1f} M/s {speed:9.2f} x real time", flush=True
    )


def looped(events, count):
    copies = [events.copy() for _ in range(-(-count // len(events)))]
    for number, copy in enumerate(copies):
        copy["t"] += number * (np.ptp(events["t"]) + 1)
    return ev.joined(copies)


def in_chunks(model, events):
    for start in range(0, len(events), 1 << 17):
        model.run(events[start : start + (1 << 17)])


def sample(name):
    return ev.Recording(event_data("formats", name))


def files():
    for name in ("evt3_sample.raw", "evt2_sample.raw", "transcoded_from_evt2.dat", "dvs.es", "aedat4_sample.aedat4"):
        report(f"Reading {name}", sample(name).read(), seconds(lambda _, name=name: sum(map(len, sample(name)))))


def flow():
    street = sample("evt3_sample.raw")
    events = street.read()
    report("Flow, street", events, seconds(lambda model: model.run(events), lambda: ev.Flow(street.size), 9))
    taken = seconds(lambda model: model.run(sample(street.path.name)), lambda: ev.Flow(street.size), 9)
    report("Flow, street, decoded from its file", events, taken)
    with tempfile.TemporaryDirectory() as folder:
        ev.write(path := Path(folder, "street.raw"), long := looped(events, 10**7), street.size)
        taken = seconds(lambda model: model.run(ev.Recording(path)), lambda: ev.Flow(street.size), 3)
        report("Flow, street, looped, decoded from an EVT3 file", long, taken)
    pipe, fan = ev.Recording(event_data("motion", "pipe.mat")), stimuli.rotation()
    for name, size, events in (
        ("street", street.size, street.read()),
        ("pipe", pipe.size, pipe.read()),
        ("fan", fan.size, fan.events),
    ):
        long = looped(events, 10**7)
        report(
            f"Flow, {name}, looped",
            long,
            seconds(lambda model, long=long: in_chunks(model, long), lambda size=size: ev.Flow(size), 3),
        )


def stereo():
    dots, fan = stimuli.random_dots(), ev.Recording(event_data("stereo", "Fan_disp8.dat.gz"))
    for name, events in (("dots", looped(dots.events, 5 * 10**6)), ("fan", looped(fan.read(), 5 * 10**6))):
        for reach in (15, 31, 63):
            for threads in (1, 2):
                taken = seconds(
                    lambda model, events=events: in_chunks(model, events),
                    lambda reach=reach, threads=threads: ev.Stereo((128, 128), (-reach, reach), threads=threads),
                    3,
                )
                report(f"Stereo, {name}, {2 * reach + 1} disparities, {threads} threads", events, taken)


def stages():
    sound, pipe = stimuli.sounds(spikes=20_000).events, ev.Recording(event_data("motion", "pipe.mat"))
    report("Sound, three detectors", sound, seconds(lambda model: model.run(sound), lambda: ev.Localiser(10), 3))
    events = pipe.read()
    report(
        "Ganglion cells, ON beta",
        events,
        seconds(lambda model: model.run(events), lambda: ev.Ganglion(pipe.size, "on-beta"), 3),
    )


def in_sinabs(model, batch, is_stock):
    """Its IAF layers. Unless `is_stock`, our own spike and reset functions add signs, leak and refractory period."""
    import sinabs.layers
    import torch

    parts = []
    for layer in model.layers:
        (side, _, channels, maps), (threshold, leak, refractory) = (
            layer.kernel.shape,
            (float(getattr(layer, name)) for name in PARAMETERS),
        )
        parts.append(torch.nn.Conv2d(channels, maps, side, layer.stride, bias=False))
        parts[-1].weight.data = torch.tensor(layer.kernel.transpose(3, 2, 0, 1) / threshold).contiguous()
        most, drain = max(round(STEP / refractory), 1) if refractory else np.inf, leak * STEP / threshold

        class Spike:
            required_states = ("v_mem",)

            @staticmethod
            def apply(state, *_, most=most):
                return state.trunc().clamp(-most if model.signed else 0, most)

        def reset(spikes, state, _, drain=drain):
            rest = (state["v_mem"] - spikes).clamp(-1 if model.signed else None, 1)
            return {**state, "v_mem": torch.nn.functional.softshrink(rest, drain)}

        own = {} if is_stock else {"spike_fn": Spike, "reset_fn": reset}
        floor = None if layer.floor is None else layer.floor / threshold
        parts.append(sinabs.layers.IAFSqueeze(batch_size=batch, min_v_mem=floor, **own))
    return torch.nn.Sequential(*parts)


def run_sinabs(model, recordings, batch, is_stock):
    """Its seconds, with frames made beforehand and recordings of like length together; and its answers."""
    import sinabs
    import torch

    order = np.argsort([np.ptp(events["t"]) for events in recordings])
    taken, answers, networks = 0.0, np.zeros(len(recordings), int), {}
    for group in np.array_split(order, -(-len(order) // batch)):
        frames = np.zeros(
            (len(group), np.ptp(recordings[group[-1]]["t"]) // STEP + 1, 1 + model.polarities, *model.size[::-1]),
            np.float32,
        )
        for own, events in zip(frames, (recordings[at] for at in group), strict=True):
            np.add.at(
                own,
                ((events["t"] - events["t"][0]) // STEP, events["p"] * model.polarities, events["y"], events["x"]),
                1,
            )
        if len(group) not in networks:
            networks[len(group)] = in_sinabs(model, len(group), is_stock)
        network, start = networks[len(group)], time.perf_counter()
        with torch.no_grad():
            sinabs.reset_states(network)
            spikes = network(torch.from_numpy(frames).flatten(0, 1))
        taken += time.perf_counter() - start
        answers[group] = spikes.reshape(len(group), -1, len(model.labels)).sum(1).argmax(1)
    return taken, [model.labels[answer] for answer in answers]


def convnet():
    import torch

    for name, (recordings, labels) in (("cards", load_cards()), ("digits", load_digits()[1])):
        model, duration = ev.ConvNet.load(name), sum(np.ptp(events["t"]) for events in recordings) / 1e6
        right = np.mean(
            [decision.label == label for decision, label in zip(model.classify_all(recordings), labels, strict=True)]
        )
        for threads in (1, 2):
            ours = seconds(lambda _, a=(recordings, threads), model=model: model.classify_all(*a), runs=9)
            print(
                f"{name}, {threads} threads: {1e3 * ours:.0f} ms, {duration / ours:.0f} x real time, {right:.1%}",
                flush=True,
            )
        for batch, is_stock, threads in ((1, False, 1), (1, True, 1), (33, False, 2), (33, True, 2), (131, True, 2)):
            torch.set_num_threads(threads)
            taken, answers = min(run_sinabs(model, recordings, batch, is_stock) for _ in range(1 if batch == 1 else 3))
            neurons, right = "stock" if is_stock else "our", np.mean(np.array(answers) == labels)
            print(
                f"  sinabs, {neurons} neurons, batch {batch}, {threads} threads: {1e3 * taken:.0f} ms, {right:.1%}",
                flush=True,
            )


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (files, flow, stereo, stages, convnet)}
    for name in sys.argv[1:] or jobs:
        jobs[name]()
