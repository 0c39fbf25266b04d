"""Random instances of the tasks that have one right answer."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

# Input and output of a pair. The variable is x, and other letters are constants.
PAIRS = ("aaxb", "xb"), ("abxc", "xc"), ("axb", "x"), ("xab", "ax"), ("abx", "xb")
# The cells of a row, as distances from the row's own digit.
ROWS = {
    "longer": ((0,), (0, 0), (0, 0, 0)),
    "shorter": ((0, 0, 0), (0, 0), (0,)),
    "up": ((0,), (1,), (2,)),
    "up by 2": ((0,), (2,), (4,)),
    "down": ((2,), (1,), (0,)),
    "pairs up": ((0, 1), (1, 2), (2, 3)),
}


class Instance(NamedTuple):
    task: str
    expected: str
    kind: str | int
    instructions: tuple[str, ...] = ()


def _text(digits: Iterable[int]) -> str:
    return "".join(map(str, digits))


def _lists(lists: Iterable[str]) -> str:
    return "".join(f"[{items}]" for items in lists)


def recall(length: int, rng: np.random.Generator) -> Instance:
    digits = _text(rng.integers(10, size=length))
    return Instance(f"A3[{digits}]?", digits, length)


def count(steps: int, rng: np.random.Generator) -> Instance:
    start = int(rng.integers(10 - steps))
    return Instance(f"A4[{start}][{steps}]?", str(start + steps), steps)


def question(rng: np.random.Generator) -> Instance:
    digits = _text(rng.permutation(10)[: rng.integers(3, 6)])
    place = int(rng.integers(len(digits)))
    if rng.random() < 0.5:
        return Instance(f"A5[{digits}]P[{place + 1}]?", digits[place], "which digit")
    return Instance(f"A5[{digits}]K[{digits[place]}]?", str(place + 1), "which position")


def variable(rng: np.random.Generator) -> Instance:
    pair, constants = PAIRS[rng.integers(len(PAIRS))], _text(rng.integers(10, size=3))
    tables = [str.maketrans("abcx", f"{constants}{value}") for value in rng.permutation(10)[:4]]
    *shown, expected = (side.translate(table) for table in tables for side in pair)
    return Instance(f"A6{_lists(shown)}?", expected, " to ".join(pair))


def induction(rng: np.random.Generator) -> Instance:
    kind = list(ROWS)[rng.integers(len(ROWS))]
    starts = rng.permutation(10 - max(map(max, ROWS[kind])))[:3]
    *shown, expected = (_text(start + np.array(cell)) for start in starts for cell in ROWS[kind])
    return Instance(f"A7{_lists(shown)}?", expected, kind)


def response(rng: np.random.Generator) -> Instance:
    stimuli = rng.permutation(10)[: rng.integers(1, 7)]
    responses, asked = rng.integers(10, size=len(stimuli)), rng.integers(len(stimuli))
    rules = tuple(f"on {seen} write {written}" for seen, written in zip(stimuli, responses, strict=True))
    return Instance(f"A9?{stimuli[asked]}", str(responses[asked]), len(rules), rules)


def instructed(rng: np.random.Generator) -> Instance:
    """Four tasks are given to steps or digits in a random order. One is called for, or two steps in turn."""
    forwards, backwards = recall(3, rng), recall(3, rng)
    tasks = {
        "recall": forwards,
        "reverse recall": backwards._replace(expected=backwards.expected[::-1]),
        "counting": count(int(rng.integers(1, 5)), rng),
        "question": question(rng),
    }
    names, kind = rng.permutation(list(tasks)), str(rng.choice(["by digit", "by step", "two steps"]))
    numbers = rng.permutation(10)[:4] if kind == "by digit" else np.arange(1, 5)
    form = "on {} do {}" if kind == "by digit" else "step {} is {}"
    first = int(rng.integers(3 if kind == "two steps" else 4))
    called = [tasks[name] for name in names[first : first + 1 + (kind == "two steps")]]
    task = f"{'M' if kind == 'by digit' else 'MP'}{numbers[first]}" + "V".join(each.task[2:] for each in called)
    return Instance(task, " ".join(each.expected for each in called), kind, tuple(map(form.format, numbers, names)))
