"""The models that take part: trials go to three seeds in turn."""

import functools
from collections.abc import Callable

import numpy as np

from isocortex.models.spaun.design import Design
from isocortex.models.spaun.subject import Spaun
from isocortex.reproduce.findings import Finding, proportion
from isocortex.reproduce.plots import accuracy_by
from isocortex.reproduce.spaun.instances import Instance
from isocortex.reproduce.study import Study, Trial

SUBJECTS = 3
# Raise this when trials are drawn or recorded differently.
PROTOCOL = 1


@functools.lru_cache(SUBJECTS)
def _subject(size: str, seed: int, threads: int | None, lesioned: tuple[str, ...]) -> Spaun:
    return Spaun(size, seed, lesions=dict.fromkeys(lesioned, 1.0), threads=threads)


def model_seed(study: Study, number: int) -> int:
    return 1 + SUBJECTS * study.seed + number % SUBJECTS


def version(study: Study) -> str:
    return f"{study.size}-{PROTOCOL}-{Design.checked(study.size, 0, {}, {}).fingerprint()}"


def trials(
    study: Study,
    name: str,
    count: int,
    run: Callable[[Spaun, int, np.random.Generator], Trial],
    lesioned: tuple[str, ...] = (),
) -> list[Trial]:
    def trial(number: int, rng: np.random.Generator) -> Trial:
        seed = model_seed(study, number)
        return {"model": seed, **run(_subject(study.size, seed, study.threads, lesioned), number, rng)}

    return study.trials(f"spaun-{name}", count, version(study), trial, SUBJECTS)


def answers(study: Study, name: str, count: int, make: Callable[[int, np.random.Generator], Instance]) -> list[Trial]:
    """`delay` is the seconds from the last symbol to the first stroke."""

    def run(spaun: Spaun, number: int, rng: np.random.Generator) -> Trial:
        instance = make(number, rng)
        result = spaun.ask(instance.task, instance.instructions)
        delay = result.replies[-1][0].start - result.sights[-1].start if result.replies[-1] else None
        return {**instance._asdict(), "answer": result.answer, "delay": delay}

    return trials(study, name, count, run)


def accuracy(done: list[Trial], target: float, kind: str, published: float | None = None, note: str = "") -> Finding:
    outcomes = [(trial["kind"], trial["answer"] == trial["expected"]) for trial in done]
    ours = proportion(correct for _, correct in outcomes)
    return Finding("share of answers wholly right", published, target, ours, accuracy_by(kind, outcomes), note)
