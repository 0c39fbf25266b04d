"""Recall, for either kind of link.

A wave runs from the first slot to the last and keeps the most excited chains of candidates. Then each doubtful slot of
the winning chain takes the candidate that all the others excite most, round and round until none changes: the swirl.
"""

from types import ModuleType
from typing import Any, NamedTuple

from isocortex.columns.confabulation.kernels import by_distance, by_position
from isocortex.columns.confabulation.kernels.states import (
    ANY,
    ANY_OR_END,
    BACK,
    CANDIDATE,
    FIELDS,
    NOTHING,
    PHRASE,
    SYMBOL,
    TRIPLE,
    UNKNOWN,
    Candidates,
    Ranking,
    Scratch,
)
from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import Ints, inlined


@inlined
def _copy(nodes: Ints, source: int, target: int) -> None:
    for field in range(FIELDS):
        nodes[target * FIELDS + field] = nodes[source * FIELDS + field]


@inlined
def _begin(work: Scratch, node: int) -> None:
    work.nodes[node * FIELDS + SYMBOL], work.scores[node] = 0, 0.0
    for field in (PHRASE, TRIPLE, BACK, CANDIDATE):
        work.nodes[node * FIELDS + field] = -1


@inlined
def _symbol_at(nodes: Ints, node: int, last: int) -> int:
    return nodes[node * FIELDS + SYMBOL] if node <= last else ANY


@inlined
def _history(nodes: Ints, node: int) -> int:
    return nodes[node * FIELDS + SYMBOL] << 32 ^ nodes[nodes[node * FIELDS + BACK] * FIELDS + SYMBOL]


@inlined
def _repeats(nodes: Ints, node: int) -> bool:
    """Whether a chain's last triple came earlier in it. Without such habituation a completion goes in circles."""
    triple, node = nodes[node * FIELDS + TRIPLE], nodes[node * FIELDS + BACK]
    while node >= 0 and nodes[node * FIELDS + TRIPLE] != triple:
        node = nodes[node * FIELDS + BACK]
    return triple >= 0 and node >= 0


@inlined
def _keep(work: Scratch, point: int, node: int, score: float, merges: bool) -> None:
    """Add a hypothesis to a point's, in order of score. It replaces a worse one that ends alike, or else the worst."""
    nodes, first = work.nodes, point * work.width
    end = first + work.sizes[point]
    place = min(end, first + work.width - 1)
    for other in range(first, end):
        is_twin = nodes[other * FIELDS + BACK] == nodes[node * FIELDS + BACK]
        if (merges or is_twin) and _history(nodes, other) == _history(nodes, node):
            if work.scores[other] >= score:
                return
            place = other
            break
    work.sizes[point] += place == end
    while place > first and work.scores[place - 1] < score:
        _copy(nodes, place - 1, place)
        work.scores[place] = work.scores[place - 1]
        place -= 1
    _copy(nodes, node, place)
    work.scores[place] = score
    worst = work.scores[first + work.width - 1] if work.sizes[point] == work.width else NOTHING
    work.floors[point] = max(worst, work.scores[first] - work.margin)


@inlined
def _rank(ranking: Ranking, slot: int, candidate: int, symbol: int, excitation: float) -> None:
    first = slot * ranking.most
    for place in range(first, first + ranking.most):
        if ranking.candidates[place] == candidate and ranking.symbols[place] == symbol:
            return
    place = first + ranking.most
    while place > first and (ranking.candidates[place - 1] < 0 or ranking.excitations[place - 1] < excitation):
        if place < first + ranking.most:
            ranking.candidates[place], ranking.symbols[place] = (
                ranking.candidates[place - 1],
                ranking.symbols[place - 1],
            )
            ranking.excitations[place] = ranking.excitations[place - 1]
        place -= 1
    if place < first + ranking.most:
        ranking.candidates[place], ranking.symbols[place], ranking.excitations[place] = candidate, symbol, excitation


def _recall(kind: ModuleType, links_type: Any, reach: int, proposers: int, merges_alike: bool) -> tuple[Any, Any]:
    """The kernel and its record. A change is felt `reach` slots on, and the best `proposers` chains fill a gap."""
    extend, foresee, from_afar, propose = kind.extend, kind.foresee, kind.from_afar, kind.propose
    recognise, slack = kind.recognise, kind.SLACK

    class Job(NamedTuple):
        links: links_type
        lattice: Candidates
        ranking: Ranking
        work: Scratch

    @inlined
    def options(job: Any, back: int, candidate: int, slot: int, ahead: tuple) -> int:
        """List the symbols that a candidate may be."""
        symbol, proposals = job.lattice.symbols[candidate], job.work.proposals
        if symbol >= UNKNOWN:
            proposals[0] = symbol
            return 1
        count, kept = propose(job.links, job.work.nodes, back, slot, ahead, proposals), 0
        for index in range(count):
            proposals[kept] = proposals[index]
            kept += proposals[index] != 0
        if symbol == ANY_OR_END or not kept:
            proposals[kept] = 0 if symbol == ANY_OR_END else UNKNOWN
            kept += 1
        return kept

    @inlined
    def prepare(job: Any, base: int, slots: int) -> None:
        lattice, work = job.lattice, job.work
        for slot in range(slots):
            first, end = lattice.slots[base + slot], lattice.slots[base + slot + 1]
            before = work.certain[slot - 1] if slot else 0
            work.certain[slot] = before if before == ANY_OR_END else lattice.symbols[first] if end - first == 1 else ANY
            work.certain_phrases[slot] = recognise(job.links, before, work.certain[slot], slot)
            work.sizes[slot + 1], work.floors[slot + 1] = 0, NOTHING
            for candidate in range(first, end):
                work.reached[candidate] = NOTHING
        work.certain[slots], work.sizes[0], work.floors[0] = ANY, 1, NOTHING
        _begin(work, 0)

    @inlined
    def wave(job: Any, base: int, slots: int, spare: int) -> None:
        lattice, work, nodes = job.lattice, job.work, job.work.nodes
        for slot in range(slots):
            ahead = work.certain[slot + 1] + 0, work.certain[min(slot + 2, slots)] + 0
            for node in range(slot * work.width, slot * work.width + work.sizes[slot]):
                if work.scores[node] < work.floors[slot]:
                    break
                for candidate in range(lattice.slots[base + slot], lattice.slots[base + slot + 1]):
                    given, start = lattice.symbols[candidate], work.scores[node] + lattice.evidence[candidate]
                    if given == ANY and node >= slot * work.width + proposers:
                        continue
                    for index in range(options(job, node, candidate, slot, ahead)):
                        symbol = work.proposals[index]
                        has_ended = symbol == 0 and given == ANY_OR_END
                        point = slots if has_ended else slot + lattice.spans[candidate]
                        least = work.floors[point] - start - slack
                        if least > 0:
                            continue
                        strength = extend(job.links, nodes, node, symbol, lattice.marks[candidate], spare, least)
                        known = work.certain, work.certain_phrases, slot, slots, least - strength
                        score = start + strength + foresee(job.links, nodes, spare, *known)
                        if score > work.floors[point] and not (given == ANY_OR_END and _repeats(nodes, spare)):
                            nodes[spare * FIELDS + CANDIDATE] = candidate
                            work.reached[candidate] = max(work.reached[candidate], score)
                            _keep(work, point, spare, score, merges_alike and given != ANY_OR_END)

    @inlined
    def take_chain(job: Any, slots: int, chain: int) -> int:
        """Copy the winners to the nodes after `chain`, and give the last of those."""
        work, nodes, length, node = job.work, job.work.nodes, 0, slots * job.work.width
        while nodes[node * FIELDS + BACK] >= 0:
            node, length = nodes[node * FIELDS + BACK], length + 1
        node = slots * work.width
        for place in range(chain + length, chain - 1, -1):
            _copy(nodes, node, place)
            node, nodes[place * FIELDS + BACK] = nodes[node * FIELDS + BACK], place - 1 if place > chain else -1
            work.chain_slots[place - chain] = node // work.width
        return chain + length

    @inlined
    def excite(job: Any, chain: int, last: int, node: int, candidate: int, symbol: int, least: float) -> float:
        """Put a candidate into the chain, and sum the links that this touches."""
        nodes = job.work.nodes
        nodes[node * FIELDS + SYMBOL], nodes[node * FIELDS + CANDIDATE] = symbol, candidate
        total, end = job.lattice.evidence[candidate] + 0.0, min(last, node + reach)
        for later in range(node, end + 1):
            mark, bar = job.lattice.marks[nodes[later * FIELDS + CANDIDATE]], least - total - slack * (end + 1 - later)
            if bar > 0:
                return NOTHING
            total += extend(job.links, nodes, later - 1, nodes[later * FIELDS + SYMBOL], mark, later, bar)
        return total + from_afar(job.links, nodes, chain, last, node, symbol)

    @inlined
    def swirl_slot(job: Any, base: int, chain: int, last: int, node: int) -> bool:
        """Rank a slot's candidates, and say whether the winner changed."""
        lattice, ranking, work, nodes = job.lattice, job.ranking, job.work, job.work.nodes
        slot, held, held_symbol = work.chain_slots[node - chain], nodes[node * FIELDS + CANDIDATE], nodes[node * FIELDS]
        first, end = lattice.slots[base + slot], lattice.slots[base + slot + 1]
        top = (base + slot) * ranking.most
        for place in range(top, top + ranking.most):
            ranking.candidates[place] = -1
        if not work.swirls or (end - first == 1 and lattice.symbols[held] >= UNKNOWN):
            _rank(ranking, base + slot, held, held_symbol, 0.0)
            return False
        ahead = _symbol_at(nodes, node + 1, last), _symbol_at(nodes, node + 2, last)
        # The holder comes first, so that it wins ties; the winner comes again last, to leave the chain true.
        for turn in range(first - 1, end + 1):
            candidate = held if turn < first else ranking.candidates[top] if turn == end else turn
            is_rival = first <= turn < end
            if is_rival and (lattice.spans[turn] != lattice.spans[held] or work.reached[turn] == NOTHING):
                continue
            count = options(job, node - 1, candidate, slot, ahead) if is_rival else 1
            for index in range(count):
                symbol = work.proposals[index] if is_rival else held_symbol if turn < first else ranking.symbols[top]
                if not (is_rival and candidate == held and symbol == held_symbol):
                    least = ranking.excitations[top] - work.margin if is_rival else NOTHING
                    excitation = excite(job, chain, last, node, candidate, symbol, least)
                    if excitation > least:
                        _rank(ranking, base + slot, candidate, symbol, excitation)
        return ranking.candidates[top] != held or ranking.symbols[top] != held_symbol

    def recall(first: int, end: int, job: Job) -> None:
        for sequence in range(first, end):
            base = job.lattice.sequences[sequence]
            slots = job.lattice.sequences[sequence + 1] - base
            chain = (slots + 1) * job.work.width
            prepare(job, base, slots)
            wave(job, base, slots, chain + slots + 1)
            last = take_chain(job, slots, chain)
            job.ranking.totals[sequence] = job.work.scores[slots * job.work.width]
            node, unchanged, turns = chain, 0, 0
            while unchanged < last - chain and turns < (last - chain) * max(1, job.work.swirls):
                node, turns = node + 1 if node < last else chain + 1, turns + 1
                unchanged = 1 if swirl_slot(job, base, chain, last, node) else unchanged + 1

    return RecordKernel(recall, f"recall_{kind.__name__.rpartition('.')[2]}"), Job


RECALL = {
    "distance": _recall(by_distance, by_distance.Shared, by_distance.REACH, 4, True),
    "position": _recall(by_position, by_position.Positional, by_position.PLACES, 1 << 30, False),
}
