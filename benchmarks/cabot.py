"""How many times faster than real time CABot's whole loop runs while it explores: camera, network and world.

Usage: python benchmarks/cabot.py [--threads N] [--layouts N]
"""

import argparse
import itertools
import time

from isocortex.models.cabot.agent import Agent
from isocortex.models.cabot.session import Session


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--layouts", type=int, default=3)
    options = parser.parse_args()
    print("camera   neurons  build, s  ms a frame  slowest frame  times real time")
    for camera in (20, 30, 40, 50):
        start = time.perf_counter()
        session = Session(Agent(camera, threads=options.threads))
        session.step()
        built, frames = time.perf_counter() - start, []
        for seed in range(options.layouts):
            session.reset(seed)
            frames += frame_times(session)
        mean = sum(frames) / len(frames)
        figures = f"{built:10.2f}{1e3 * mean:12.2f}{1e3 * max(frames):15.1f}{session.agent.period / mean:17.1f}"
        print(f"{camera:6}{session.agent.neurons:10,}{figures}")


def frame_times(session):
    stamps = [time.perf_counter()]
    if not session.command("explore", lambda frame: stamps.append(time.perf_counter())).done:
        raise SystemExit("The agent failed to explore.")
    return [later - earlier for earlier, later in itertools.pairwise(stamps)]


if __name__ == "__main__":
    main()
