"""Instructions: find, in the instruction vector, what goes with the digit or step that was last named."""

import nengo
import numpy as np

from isocortex.models.spaun.brain.algebra import CONCEPT, LIST, Binding
from isocortex.models.spaun.brain.parts import Latch, Signal, Units, link, none_of, passed_while, total
from isocortex.models.spaun.brain.situation import Situation
from isocortex.models.spaun.sizes import Size
from isocortex.models.spaun.tasks import ORDERS
from isocortex.models.spaun.vocabulary import CONDITION_COUNT, Vocabulary, real, similarity_to

ORDERED = 0.45


class Instructions(nengo.Network):
    """`by_digit`, `by_step` and `next_step` set the condition. `obey` takes the task from its consequence."""

    def __init__(
        self, size: Size, vocabulary: Vocabulary, vector: Signal, digits: Signal, situation: Situation, needed: Signal
    ) -> None:
        super().__init__(label="instructions")
        steps = slice(10, None)
        with self:
            self.by_digit, self.by_step, self.next_step, self.obey = (total() for _ in range(4))
            condition = Latch("condition", range(CONDITION_COUNT))
            link(passed_while("digit", digits, self.by_digit), condition.proposal[:10])
            link(passed_while("step", digits, self.by_step)[1:9], condition.proposal[steps])
            # The step is kept apart, and frozen while it advances, so that it advances only once.
            step = Latch("last step", range(CONDITION_COUNT - 10))
            link(passed_while("same step", condition.output[steps], none_of("still", self.next_step)), step.proposal)
            following = passed_while("next step", step.output, self.next_step)
            link(following, condition.proposal[steps], np.eye(len(step.names), k=-1))

            fetching = situation.stage["fetching"]
            binding = Binding("consequence", size, (1.4 * LIST, CONCEPT), needed, fetching, self.obey)
            link(vector, binding.left)
            link(condition.output, binding.right, real(vocabulary.conditions.conj()).T)
            self.output = binding.output
            orders = Units("orders", len(ORDERS), ORDERED, 2, 0.015).competing(0.8)
            orders.fed(self.output, similarity_to(vocabulary.orders))
            obeyed = passed_while("obeyed", orders.output, self.obey)
            for index, task in enumerate(ORDERS.values()):
                link(obeyed[index], situation.task.set(task))
            link(obeyed[list(ORDERS).index("reverse recall")], situation.order.proposal)
