"""What Spaun is doing: the task, the stage of it, and the few other facts that the rules keep."""

import nengo

from isocortex.models.spaun.brain.parts import Latch, total
from isocortex.models.spaun.tasks import TASKS

STAGES = "naming", "cueing", "stepping", "fetching", "listening", "awaiting", "counting", "answering"


class Situation(nengo.Network):
    def __init__(self) -> None:
        super().__init__(label="situation")
        with self:
            self.task = Latch("task", TASKS)
            # In these tasks the stimulus follows the question mark.
            self.reactive = total((self.task["fixed"], 1), (self.task["response"], 1))
            self.stage = Latch("stage", STAGES)
            # The place of the next list in a pair or a row, and how many of those have been seen.
            self.cell = Latch("cell", range(3))
            self.examples = Latch("examples", ("none", "one", "enough"))
            self.order = Latch("order", ("backwards",))
            self.query = Latch("query", "PK")
            # An answer that a rule chose outright, and whether any of the answer has been written.
            self.choice = Latch("choice", range(10))
            self.progress = Latch("progress", ("begun",))
