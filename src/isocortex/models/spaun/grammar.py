"""Check a task string, and split it into what the eye is shown. Spaun itself is given only the pictures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from isocortex.errors import TaskError
from isocortex.models.spaun.tasks import LONGEST_LIST, TASK_SYMBOLS, Instruction

LONGEST_TASK = 100_000
DIGITS = tuple("0123456789")
TOKEN = re.compile(r"\{[^{}]+\}|#[0-9]|\S")
# Seconds that the first stroke of an answer may take. Counting to nine comes before it.
PATIENCE, COUNTING_PATIENCE = 1.2, 5.0
# The lists in each example of a pattern. The last example lacks its last list.
EXAMPLES = {
    "variable": (2, "two or more pairs of lists, then one list"),
    "induction": (3, "rows of three lists, then two"),
}
FEWEST_LISTS = 5


@dataclass(slots=True)
class Token:
    """A typed symbol, "#7" for a handwritten 7, or "{name}" for an image. `position` counts characters from 1."""

    text: str
    position: int
    is_photograph: bool = False
    # Above zero if an answer follows.
    patience: float = 0.0


def parse(task: str, instructions: Sequence[Instruction] = ()) -> list[Token]:
    if len(task) > LONGEST_TASK:
        raise TaskError(f"The task has {len(task):,} characters, and the limit is {LONGEST_TASK:,}.")
    parser = _Parser(task, instructions)
    parser.tasks()
    return parser.tokens[:-1]


class _Parser:
    def __init__(self, task: str, instructions: Sequence[Instruction]) -> None:
        self.tokens = [
            Token(found[0] if found[0][0] == "{" else found[0].upper(), found.start() + 1)
            for found in TOKEN.finditer(task)
        ] + [Token("", len(task) + 1)]
        self._rules = {rule[:2]: rule for rule in instructions}
        self._at, self._step = 0, 0

    def tasks(self) -> None:
        while self._next or not self._at:
            start = self._take("AMV", "A to start a task, such as A3[42]?, or M or V to follow an instruction")
            if start.text == "A":
                task = TASK_SYMBOLS[self._take("".join(TASK_SYMBOLS), "a digit or C to name the task").text]
                self._task(task)
            elif (task := self._instructed(start)) == "response":
                self._ask()
            else:
                self._task(task)

    def _instructed(self, start: Token) -> str:
        if start.text == "V":
            if not self._step:
                self._refuse(start, "V moves to the next step, but no step was started with MP")
            is_step, number = True, self._step + 1
        else:
            is_step = self._accept("P")
            start = self._take("".join(DIGITS), "a typed digit" if is_step else "P or a typed digit")
            number = int(start.text)
        if (is_step, number) not in self._rules:
            self._refuse(start, f"no instruction starts with '{'step' if is_step else 'on'} {number}'")
        self._step = number if is_step else 0
        return self._rules[is_step, number].task

    def _task(self, task: str) -> None:
        if task == "bandit":
            self._ask()
            while self._accept("01") and self._next == "?":
                self._ask()
        elif task in ("fixed", "response"):
            self._take("?", "?")
            self._item().patience = PATIENCE
            while self._next == "?" or self._is_item():
                self._accept("?")
                self._item().patience = PATIENCE
        elif task in ("copy", "recognition", "recall"):
            self._list(1 if task == "copy" else LONGEST_LIST)
            while True:
                self._accept("RF")
                self._ask()
                if self._next not in ("?", "R", "F"):
                    break
        else:
            self._operands(task)
            self._ask(COUNTING_PATIENCE if task == "count" else PATIENCE)

    def _operands(self, task: str) -> None:
        if task in ("count", "match"):
            for _ in range(2):
                self._list(1).is_photograph = task == "match"
        elif task == "question":
            self._list()
            self._take("PK", "P to ask for a position's digit, or K for a digit's position")
            self._list(1)
        else:
            (group, shape), count = EXAMPLES[task], 0
            while self._next == "[" or count < FEWEST_LISTS or count % group != group - 1:
                self._list(expected=f"[, since this task takes {shape}")
                count += 1

    def _list(self, longest: int = LONGEST_LIST, expected: str = "[ to start a list") -> Token:
        self._take("[", expected)
        items = [self._item()]
        while self._is_item():
            if len(items) == longest:
                self._refuse(self.tokens[self._at], f"this list may hold only {longest} item{'s' * (longest > 1)}")
            items.append(self._item())
        self._take("]", "] to end the list")
        return items[0]

    def _is_item(self) -> bool:
        return self._next in DIGITS or (len(self._next) > 1 and self._next[0] in "#{")

    def _item(self) -> Token:
        if not self._is_item():
            self._unexpected("a digit, #digit for a handwritten one, or {file}")
        self._at += 1
        return self.tokens[self._at - 1]

    def _ask(self, patience: float = PATIENCE) -> None:
        self._take("?", "? to ask for the answer").patience = patience

    @property
    def _next(self) -> str:
        return self.tokens[self._at].text

    def _accept(self, symbols: str) -> bool:
        found = self._next in tuple(symbols)
        self._at += found
        return found

    def _take(self, symbols: str, expected: str) -> Token:
        if not self._accept(symbols):
            self._unexpected(expected)
        return self.tokens[self._at - 1]

    def _unexpected(self, expected: str) -> NoReturn:
        found = f"found {self._next[:60]!r}" if self._next else "the task ends"
        self._refuse(self.tokens[self._at], f"expected {expected}, but {found}")

    @staticmethod
    def _refuse(token: Token, cause: str) -> NoReturn:
        raise TaskError(f"At position {token.position} of the task: {cause}.")
