"""Encoding: keep count of the position in a list, and bind it to the item that is seen."""

import nengo
import numpy as np
from nengo.dists import Choice, Uniform

from isocortex.models.spaun.brain.algebra import CONCEPT, Binding
from isocortex.models.spaun.brain.areas import Area
from isocortex.models.spaun.brain.clock import Clock
from isocortex.models.spaun.brain.parts import Array, Latch, Signal, Units, any_of, link, passed_while, summed, total
from isocortex.models.spaun.brain.storage import Register
from isocortex.models.spaun.brain.vision import Vision
from isocortex.models.spaun.sights import PHOTOGRAPH
from isocortex.models.spaun.sizes import Size
from isocortex.models.spaun.vocabulary import Vocabulary, real, similarity_to

# Shared inhibition leaves the classes of a photograph about this much score between them.
SHARED_SCORE, COMPETITION, RESTING_SCORE = 4.2, 3.0, 2.5
SCORE_SYNAPSE = 0.025


class Position(nengo.Network):
    """Moves to the `first` position, `forward`, `back`, or to the `last` one at which an item was `stored`."""

    def __init__(self, size: Size, vocabulary: Vocabulary, clock: Clock) -> None:
        super().__init__(label="position")
        positions = real(vocabulary.positions).T
        count = positions.shape[1]
        with self:
            self.first, self.forward, self.back, self.last, self.stored = (total() for _ in range(5))
            register = Register("register", size, CONCEPT, clock.act)
            self.output = register.output
            current = Units("cleanup", count).fed(self.output, similarity_to(vocabulary.positions)).output
            length = Latch("length", range(count))
            storing = Units("storing", 1, 1.5).fed(self.stored).fed(clock.act).output
            link(passed_while("stored", current, storing), length.proposal)
            wanted = total(
                (self.first, np.eye(count, 1, -1)),
                (passed_while("forward", current, self.forward), np.eye(count, k=-1)),
                (passed_while("back", current, self.back), np.eye(count, k=1)),
                (passed_while("last", length.output, self.last), None),
                size=count,
            )
            link(wanted, register.input, positions)
            for move in (self.first, self.forward, self.back, self.last):
                link(move, register.write)


def _likely_classes(scores: Signal, gate: Signal) -> Signal:
    """The square root of each class's share of the score, so that they weigh a concept of unit length."""
    count = scores.size_out
    rectifying = {"encoders": Choice([[1]]), "intercepts": Uniform(0, 0.9), "eval_points": Uniform(0, 1)}
    shares = Array("class shares", count, 300, 1.3, synapse=SCORE_SYNAPSE, **rectifying).fed(scores, 1 / SHARED_SCORE)
    shares.fed(shares.output, np.full((count, count), -COMPETITION))
    shares.fed(nengo.Node(np.full(count, COMPETITION - RESTING_SCORE / SHARED_SCORE)))
    return Array("classes", count, 200, 1.3, function=np.sqrt, **rectifying).fed(shares.output).open_while(gate).output


class Encoding(nengo.Network):
    """`output` is the digit or photograph in view, bound with its position."""

    def __init__(self, size: Size, vocabulary: Vocabulary, vision: Vision, clock: Clock) -> None:
        super().__init__(label="encoding")
        with self:
            with Area("PPC"):
                self.position = Position(size, vocabulary, clock)
            with Area("AIT"):
                self.sees_digit = any_of("digit", summed(vision.digits))
                self.sees_item = total((self.sees_digit, 1), (vision[PHOTOGRAPH], 1))
                classes = _likely_classes(vision.photographs.scores, vision[PHOTOGRAPH])
                binding = Binding("item at position", size, (CONCEPT, CONCEPT), self.sees_item)
                link(vision.digits, binding.left, real(vocabulary.digits).T)
                link(classes, binding.left, real(vocabulary.classes).T)
                link(self.position.output, binding.right)
            self.output = binding.output
