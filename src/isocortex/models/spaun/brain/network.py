"""Spaun as one Nengo network."""

import math
from collections.abc import Callable

import nengo
import numpy as np

from isocortex.models.spaun import arm, sights
from isocortex.models.spaun.brain.algebra import relay
from isocortex.models.spaun.brain.areas import Area, label_populations
from isocortex.models.spaun.brain.clock import Clock
from isocortex.models.spaun.brain.control import Control
from isocortex.models.spaun.brain.decoding import Decoding
from isocortex.models.spaun.brain.encoding import Encoding
from isocortex.models.spaun.brain.instructions import Instructions
from isocortex.models.spaun.brain.memory import WorkingMemory
from isocortex.models.spaun.brain.parts import Signal, all_of, link, none_of, total
from isocortex.models.spaun.brain.planning import Planning
from isocortex.models.spaun.brain.reward import Reward
from isocortex.models.spaun.brain.rules import all_rules
from isocortex.models.spaun.brain.selection import Selection
from isocortex.models.spaun.brain.situation import Situation
from isocortex.models.spaun.brain.transformation import Comparison, Transformation
from isocortex.models.spaun.brain.vision import Vision
from isocortex.models.spaun.sizes import Size
from isocortex.models.spaun.vocabulary import Vocabulary, real


class SpaunNetwork(nengo.Network):
    """Its only Python is the world's: `eye(t)` gives pixels, `told(t)` the instruction vector, and `body(t, x)`
    takes three torques and the pen's pressure and gives what `Arm.step` senses."""

    def __init__(self, size: Size, seed: int, eye: Callable, told: Callable, body: Callable) -> None:
        super().__init__(label="Spaun", seed=seed)
        self.vocabulary = vocabulary = Vocabulary(size.dimensions, seed)
        with self:
            pixels = nengo.Node(eye, size_out=math.prod(sights.SHAPE), label="eye")
            orders = nengo.Node(told, size_out=size.dimensions, label="instructions")
            senses = nengo.Node(body, size_in=4, size_out=arm.SENSES, label="body")
            self.vision = Vision(pixels)
            with Area("ACC"):
                self.situation, self.clock = Situation(), Clock(self.vision.lit)
                task, stage, clock = self.situation.task, self.situation.stage, self.clock
                # The answer is worked out between strokes, and kept up until the next one has been chosen.
                free = none_of("hand free", total((clock.waiting, 1), (clock.running, -1)))
                asked = all_of("asked", stage["answering"], free)
            self.encoding = Encoding(size, vocabulary, self.vision, clock)
            with Area("DLPFC"):
                self.memory = WorkingMemory(size, vocabulary, self.encoding.output, clock)
            with Area("VLPFC"):
                self.transformation = Transformation(size, vocabulary, self.memory, self.situation, clock.act, asked)
                link(self.vision["]"], self.transformation.closing)
                matching = all_of("matching", task["match"], stage["listening"])
                self.comparison = Comparison(size, self.memory, matching, stage["counting"])
            with Area("aPFC"):
                responding = all_of("responding", task["response"], asked)
                self.instructions = Instructions(
                    size, vocabulary, orders, self.vision.digits, self.situation, responding
                )
            self.reward = Reward(self.situation.choice.output, np.random.default_rng([seed, 1]))
            with Area("PFC"):
                self.decoding = Decoding(size, vocabulary, self.encoding.position.output, asked, self.situation)
                self._route_answers(size, asked, responding)
            with Area("PM"):
                viewing = all_of("viewing a digit", self.encoding.sees_digit, clock.act, self.vision.lit)
            features = self.vision.form.layers[1]
            self.motor = Planning(size, self.decoding.mark, clock.act, features, viewing, task["copy"])
            self.control = Control(self.motor.target, senses)
            self.selection = Selection(all_rules(self), clock.acting)

            link(clock.attending, self.vision.attending)
            link(total((stage["answering"], 1), (stage["counting"], 1)), clock.thinking)
            link(self.motor.busy, clock.waiting)
            link(self.control.torques, senses[:3])
            link(self.motor.pen, senses[3], synapse=0.003)
        self.areas = label_populations(self)

    def _route_answers(self, size: Size, asked: Signal, responding: Signal) -> None:
        answer, (newest, middle, _) = self.decoding.input, self.memory.lists
        for label, source, tasks in (
            ("recalled", newest, ("copy", "recognition", "recall")),
            ("earlier list", middle, ("count", "variable")),
        ):
            gate = all_of(f"{label} wanted", asked, total(*((self.situation.task[name], 1) for name in tasks)))
            link(relay(label, size, source, gate), answer)
        link(relay("told", size, self.instructions.output, responding), answer)
        link(self.transformation.output, answer)
        link(self.situation.choice.output, answer, real(self.vocabulary.single_digits).T)
