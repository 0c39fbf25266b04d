"""Reward evaluation: learn, in synapses, the value of each of the bandit's arms."""

import nengo
import numpy as np
from nengo.dists import Uniform

from isocortex.models.spaun.brain.areas import Area
from isocortex.models.spaun.brain.parts import RATES, Array, Signal, Units, link, passed_while, total
from isocortex.models.spaun.tasks import ARMS

LEARNING_RATE = 4.5e-4
FIRST_VALUES = 0.05, 0.3


class Reward(nengo.Network):
    """When `rewarded`, the chosen arm's value moves to 1 and the others' to 0. When `denied`, the reverse."""

    def __init__(self, choice: Signal, rng: np.random.Generator) -> None:
        super().__init__(label="reward")
        first_values = rng.uniform(*FIRST_VALUES, ARMS)
        with self:
            self.rewarded, self.denied, self.values = total(), total(), total(size=ARMS)
            with Area("vStr"):
                context = nengo.Ensemble(200, 1, max_rates=RATES, intercepts=Uniform(-1, 0))
            rule = nengo.PES(LEARNING_RATE)
            learned = link(context, self.values, function=lambda _: first_values, learning_rule_type=rule)
            with Area("OFC"):
                others = Units("other arms", ARMS).fed(self.denied, np.ones((ARMS, 1))).fed(choice[:ARMS], -1)
                error = Array("error", ARMS, 100, 1.2).fed(self.values).open_while(self.rewarded, self.denied)
                error.fed(passed_while("chosen arm", choice[:ARMS], self.rewarded), -1).fed(others.output, -1)
            link(error.output, learned.learning_rule)
