"""Run trials, keeping each on disk, so that an interrupted experiment goes on where it stopped."""

import contextlib
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from isocortex.files.atomic import replacing
from isocortex.progress import Bar
from isocortex.report.destination import made_folder

Trial = dict[str, Any]


@dataclass(frozen=True)
class Study:
    """`count` replaces each experiment's own number of trials."""

    folder: Path
    size: str = "full"
    seed: int = 0
    count: int | None = None
    threads: int | None = None

    def trials(
        self,
        name: str,
        usual_count: int,
        version: str,
        run: Callable[[int, np.random.Generator], Trial],
        cycle: int = 1,
    ) -> list[Trial]:
        """The result of `run` for each trial's number and its own random numbers.

        Trials saved under another `version` are not used. Those whose numbers differ by `cycle` run one after another.
        """
        folder = self.made(Path("trials", f"{name}-{self.seed}-{version}"))
        count, results = self.count or usual_count, {}
        with Bar(name, count) as bar:
            for number in sorted(range(count), key=lambda number: number % cycle):
                path = folder / f"{number}.json"
                with contextlib.suppress(OSError, ValueError):
                    results[number] = json.loads(path.read_bytes())
                if number not in results:
                    text = json.dumps(run(number, self.random(name, number)))
                    with replacing(path) as file:
                        file.write(text.encode())
                    results[number] = json.loads(text)
                bar.reach(len(results))
        return [results[number] for number in range(count)]

    def random(self, name: str, number: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(name.encode()), number])

    def made(self, folder: Path = Path()) -> Path:
        return made_folder(self.folder / folder)
