"""The tasks, and the rules that an instruction vector can hold."""

import re
from typing import NamedTuple

from isocortex.errors import TaskError

# The symbol that follows A, and the task that it starts.
TASK_SYMBOLS = {
    "0": "copy",
    "1": "recognition",
    "2": "bandit",
    "3": "recall",
    "4": "count",
    "5": "question",
    "6": "variable",
    "7": "induction",
    "8": "fixed",
    "9": "response",
    "C": "match",
}
TASKS = tuple(TASK_SYMBOLS.values())
FIXED_RESPONSES = {"1": 3, "2": 4}
ARMS, LONGEST_LIST, MOST_INSTRUCTIONS = 3, 8, 8
# What an instruction may order, and the task that this starts. Each starts with a list.
ORDERS = {
    "copy": "copy",
    "recognition": "recognition",
    "recall": "recall",
    "reverse recall": "recall",
    "counting": "count",
    "question": "question",
    "variable creation": "variable",
    "induction": "induction",
    "matching": "match",
}


class Instruction(NamedTuple):
    """At this step, or on seeing this digit: follow one of the `ORDERS` or, with none, write `digits`."""

    is_step: bool
    number: int
    order: str | None
    digits: tuple[int, ...] = ()

    @property
    def task(self) -> str:
        return ORDERS[self.order] if self.order else "response"


def read_instructions(texts: list[str]) -> list[Instruction]:
    """Each text is one rule, or several with semicolons between them."""
    parts = [part for text in texts for part in text.split(";") if part.strip()]
    if len(parts) > MOST_INSTRUCTIONS:
        raise TaskError(f"There are {len(parts)} instructions, and the limit is {MOST_INSTRUCTIONS}.")
    rules = [_instruction(part) for part in parts]
    for index, rule in enumerate(rules):
        if rule[:2] in [earlier[:2] for earlier in rules[:index]]:
            raise TaskError(f"The instruction {parts[index].strip()!r} has the same condition as an earlier one.")
    return rules


def _instruction(text: str) -> Instruction:
    found = re.fullmatch(r"(on|step) ([0-9]) (write|is|do) (.+)", " ".join(text.lower().split()))
    problem = "should read like 'on 4 write 2', 'on 4 do recall' or 'step 1 is recall'"
    if found:
        is_step, number, what = found[1] == "step", int(found[2]), found[4]
        if is_step and not 1 <= number <= LONGEST_LIST:
            problem = f"names step {number}, but steps run from 1 to {LONGEST_LIST}"
        elif found[3] == "write" and re.fullmatch(f"[0-9]{{1,{LONGEST_LIST}}}", what):
            return Instruction(is_step, number, None, tuple(map(int, what)))
        elif found[3] == "write":
            problem = f"should end with 1 to {LONGEST_LIST} digits"
        elif what in ORDERS:
            return Instruction(is_step, number, what)
        else:
            problem = f"should end with one of: {', '.join(ORDERS)}"
    raise TaskError(f"The instruction {text.strip()[:100]!r} {problem}.")
