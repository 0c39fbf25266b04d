"""Decoding: take the digit at the current position out of the answer."""

import nengo
import numpy as np

from isocortex.models.spaun.brain.algebra import CONCEPT, LIST, Binding, inverse
from isocortex.models.spaun.brain.parts import Signal, Units, any_of, link, none_of, summed, total
from isocortex.models.spaun.brain.situation import Situation
from isocortex.models.spaun.sizes import Size
from isocortex.models.spaun.vocabulary import Vocabulary, similarity_to

# The similarity at which a position holds something, and at which its digit is sure enough to write.
SOMETHING, SURE = 0.36, 0.6
EVIDENCE_SYNAPSE = 0.012


class Decoding(nengo.Network):
    """While `asked`, `mark` has one unit on: a digit, or the last for a dash. `more` is off past the answer's end."""

    def __init__(
        self, size: Size, vocabulary: Vocabulary, position: Signal, asked: Signal, situation: Situation
    ) -> None:
        super().__init__(label="decoding")
        with self:
            binding = Binding("item", size, (LIST, CONCEPT), asked)
            link(position, binding.right, inverse(size))
            self.input = binding.left
            self.evidence = total((binding.output, similarity_to(vocabulary.digits)), size=10)
            digits = Units("digits", 10, SURE, 4, EVIDENCE_SYNAPSE).fed(self.evidence).competing(0.4).output
            traces = Units("traces", 10, SOMETHING, 4, EVIDENCE_SYNAPSE).fed(self.evidence)
            # The other instructions leave traces at every position, so there only a sure digit counts.
            traces.fed(situation.task["response"], np.full((10, 1), SOMETHING - SURE))
            dash = none_of("dash", summed(digits))
            self.mark = total((digits, np.eye(11, 10)), (dash, np.eye(11, 1, -10)), size=11)
            self.more = any_of("more", summed(traces.output), none_of("nothing written", situation.progress["begun"]))
