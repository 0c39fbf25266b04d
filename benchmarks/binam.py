"""The spiking associative memory on Isocortex and on NEST, with the same network and the same input spikes.

Usage: python benchmarks/binam.py [--peer-python PATH] [--threads N] [CASE ...]
"""

import argparse

from isocortex.models import binam

FULLEST = binam.Variant("population-burst", analogue=True, feedback=True)
# Bits in and out, pairs (None fills it to capacity), the variant, the time step, and recalls.
CASES = {
    "small": (112, 128, None, binam.Variant(), 0.1, 100),
    "small-1ms": (112, 128, None, binam.Variant(), 1.0, 736),
    "fullest": (112, 128, None, FULLEST, 0.1, 30),
    "medium": (1600, 1600, None, binam.Variant(), 0.1, 15),
    "large": (10_000, 10_000, 100_000, binam.Variant(), 0.1, 5),
    "large-1ms": (10_000, 10_000, 100_000, binam.Variant(), 1.0, 40),
    "large-full": (10_000, 10_000, None, binam.Variant(), 0.1, 5),
}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*", choices=list(CASES), help="Default: all but large-full.")
    parser.add_argument("--peer-python", help="A Python with NEST and PyNN. Default: this one.")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    options = {"threads": arguments.threads}
    ours, nest = binam.Backend(options=options), binam.Backend("nest", arguments.peer_python, options)
    print("Each cell is Isocortex / NEST. The whole is building, running and reading the spikes, without imports.\n")
    print("| Case | Neurons | Synapses | Recalls | Run, s | Ratio | Whole, s | Ratio | Information kept |")
    print("|---|---|---|---|---|---|---|---|---|")
    for name in arguments.cases or list(CASES)[:-1]:
        inputs, outputs, count, variant, timestep, recalls = CASES[name]
        memory = binam.SpikingMemory(binam.Pairs.generate(inputs, outputs, count=count), variant, timestep=timestep)
        binam.benchmark(memory, 1, backend=ours)  # compiles any kernel that is not cached
        a, b = (binam.benchmark(memory, recalls, backend=backend) for backend in (ours, nest))
        cells = [name, f"{a.neurons:,}", f"{a.synapses:,}", f"{a.recalls:,}"]
        wholes = [score.build_seconds + score.run_seconds + score.read_seconds for score in (a, b)]
        for own, peers in ((a.run_seconds, b.run_seconds), wholes):
            cells += [f"{own:.3f} / {peers:.2f}", f"{peers / own:.0f}"]
        print(
            "|", " | ".join([*cells, f"{a.relative_information:.1%} / {b.relative_information:.1%}"]), "|", flush=True
        )


if __name__ == "__main__":
    main()
