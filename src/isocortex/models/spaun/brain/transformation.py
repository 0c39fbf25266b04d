"""Transformation: find the relation between lists and apply it, answer questions on a list, and compare two."""

import nengo
import numpy as np

from isocortex.models.spaun.brain.algebra import CONCEPT, LIST, Binding, Products, inverse, normaliser, relay
from isocortex.models.spaun.brain.memory import WorkingMemory
from isocortex.models.spaun.brain.parts import Signal, Units, all_of, any_of, link, total
from isocortex.models.spaun.brain.situation import Situation
from isocortex.models.spaun.brain.storage import Register
from isocortex.models.spaun.sizes import Size
from isocortex.models.spaun.tasks import LONGEST_LIST
from isocortex.models.spaun.vocabulary import Vocabulary, real, similarity_to

# Normalising a list keeps only about this much of its direction.
NORMALISED = 0.78
MATCH, MATCH_SYNAPSE = 0.42, 0.015
FOUND = 0.35


class Transformation(nengo.Network):
    """One binding network, whose operands are chosen by the task.

    Induction learns T = cell 3 / cell 2 and answers T * cell 2. Variable creation does the same with the changes
    from one example to the next, in which the constant digits cancel. `blend` averages T with the one before.
    """

    def __init__(
        self, size: Size, vocabulary: Vocabulary, memory: WorkingMemory, state: Situation, act: Signal, asked: Signal
    ) -> None:
        super().__init__(label="transformation")
        task, (newest, middle, oldest) = state.task, memory.lists
        with self:
            self.learn, self.blend, self.closing = total(), total(), total()
            reasoning = any_of("reasoning", task["variable"], task["induction"])
            learning, applying = all_of("learning", reasoning, self.closing), all_of("applying", reasoning, asked)
            questioned = all_of("questioned", task["question"], asked)
            by_change = all_of("by change", task["variable"], total((learning, 1), (applying, 1)))

            binding = Binding("binding", size, (LIST, CONCEPT), learning, applying, questioned)
            relation = Register("relation", size, LIST, act)
            link(binding.output, relation.input)
            link(self.learn, relation.write)
            older = total((relation.output, 0.5), (binding.output, -0.5), size=size.dimensions)
            link(relay("blend", size, older, self.blend), relation.input)

            link(relay("outcome", size, memory.current, learning), binding.left)
            link(relay("last outcome", size, middle, all_of("learning change", learning, by_change)), binding.left, -1)
            link(relay("relation", size, relation.output, applying), binding.left)
            link(relay("questioned list", size, middle, questioned), binding.left)

            cue = normaliser("cue", size).fed(newest).fed(relay("last cue", size, oldest, by_change), -1)
            cue.open_while(learning, applying)
            link(relay("inverse cue", size, cue.output, learning, radius=CONCEPT), binding.right, inverse(size))
            link(relay("plain cue", size, cue.output, applying, radius=CONCEPT), binding.right)

            inferred = relay("inferred", size, binding.output, applying)
            self.output = total((inferred, 1 / NORMALISED), size=size.dimensions)
            places, digits = vocabulary.positions[1 : LONGEST_LIST + 1], vocabulary.digits
            numbers, singles = vocabulary.single_digits[1 : LONGEST_LIST + 1], vocabulary.single_digits
            # P names a position and asks for its digit. K names a digit and asks for its position.
            for query, probes, keys, values, answers in (
                ("P", numbers, places, digits, singles),
                ("K", singles, digits, places, numbers),
            ):
                gate = all_of(f"{query} asked", questioned, state.query[query])
                probe = Units(f"{query} probe", len(probes)).fed(newest, similarity_to(probes)).open_while(gate)
                link(probe.output, binding.right, real(keys.conj()).T)
                found = Units(f"{query} answer", len(values), FOUND, 2, 0.01).fed(binding.output, similarity_to(values))
                link(found.competing(0.6).open_while(gate).output, self.output, real(answers).T)


class Comparison(nengo.Network):
    """`match` is on if the newest list is like the one before it or, while `counting`, like the oldest."""

    def __init__(self, size: Size, memory: WorkingMemory, matching: Signal, counting: Signal) -> None:
        super().__init__(label="comparison")
        newest, middle, oldest = memory.lists
        with self:
            products = Products("products", size.dimensions, size.square, (1.5 * CONCEPT, 1.5 * CONCEPT))
            products.squares.open_while(matching, counting)
            link(newest, products.left)
            link(relay("other item", size, middle, matching, radius=LIST / 1.5), products.right)
            link(relay("tally", size, oldest, counting, radius=LIST / 2), products.right)
            self.similarity = total((products.output, np.full((1, size.dimensions), 2 / size.dimensions)))
            self.match = Units("match", 1, MATCH, 4, MATCH_SYNAPSE).fed(self.similarity).output
