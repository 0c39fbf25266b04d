"""Join neurons with the matrices into and out of them, so that currents and spikes never reach memory."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from isocortex.engine.passes.matrices import distinct_rows
from isocortex.engine.plan import Neurons, Op, Plan, Term, Variable, View

MOST_ENCODED = 64
MOST_DECODED = 256
# A larger population is stepped in parts, each with decoded sums of its own, so that threads can share it.
PART = 1024


@dataclass(eq=False, slots=True)
class Population(Op):
    """Neurons driven by bias + encoders @ encoded + currents. `decoded` holds decoders @ output, part by part."""

    neurons: Neurons
    bias: np.ndarray | None
    encoders: np.ndarray
    encoded: View | None
    currents: View | None
    decoders: np.ndarray
    decoded: Variable | None
    shows_output: bool
    shows_state: bool

    @property
    def reads(self) -> tuple[View, ...]:
        return tuple(view for view in (self.encoded, self.currents) if view is not None)

    @property
    def writes(self) -> tuple[Variable, ...]:
        return (
            ((self.decoded,) if self.decoded else ())
            + ((self.neurons.output,) if self.shows_output else ())
            + (self.neurons.state if self.shows_state else ())
        )


def fuse(plan: Plan) -> Plan:
    into: defaultdict[Variable, list[Term]] = defaultdict(list)
    out_of: defaultdict[Variable, list[Term]] = defaultdict(list)
    for term in plan.terms:
        into[term.target.variable].append(term)
        out_of[term.source.variable].append(term)
    op_reads: defaultdict[Variable, int] = defaultdict(int)
    for variable in [view.variable for op in plan.ops for view in op.reads] + plan.watched:
        op_reads[variable] += 1

    fused = Plan(plan.dt, watched=plan.watched)
    taken: set[Term] = set()
    # A matrix straight from one population to another is the first one's decoders, or else the second's encoders.
    decoding = {op: _decode(fused, op, out_of.get(op.output, []), taken) for op in plan.ops if isinstance(op, Neurons)}
    for term in fused.terms:
        into[term.target.variable].append(term)
    for op in plan.ops:
        if not isinstance(op, Neurons):
            fused.ops.append(op)
            continue
        current = op.current.variable
        if current.summed and op.current.is_whole and op_reads[current] == 1 and current not in out_of:
            drive = current.initial, *_encode(fused, op, [t for t in into.get(current, ()) if t not in taken], taken)
        else:
            drive = None, np.empty((op.output.size, 0)), None, op.current
        shows_output = op.output in op_reads or decoding[op][2]
        shows_state = any(variable in op_reads or variable in out_of for variable in op.state)
        fused.ops.append(Population(op, *drive, *decoding[op][:2], shows_output, shows_state))
    fused.terms = [term for term in plan.terms + fused.terms if term not in taken]
    return fused


def _is_dense(term: Term) -> bool:
    return type(term.weights) is np.ndarray and term.weights.ndim == 2


def _encode(
    fused: Plan, op: Neurons, terms: list[Term], taken: set[Term]
) -> tuple[np.ndarray, View | None, View | None]:
    """The encoders, what they encode, and the currents that remain."""
    size, chosen, dimensions, currents = op.output.size, [], 0, None
    for term in terms:
        if _is_dense(term) and term.target.is_whole and dimensions + term.source.size <= MOST_ENCODED:
            chosen.append(term)
            dimensions += term.source.size
        else:
            currents = currents or fused.sum(size)
            fused.terms.append(Term(View(currents.variable, term.target.picks), term.source, term.weights))
    taken.update(terms)
    if len(chosen) == 1:
        return chosen[0].weights, chosen[0].source, currents
    encoded, first = fused.sum(dimensions), 0
    for term in chosen:
        fused.terms.append(Term(encoded.part(slice(first, first + term.source.size)), term.source))
        first += term.source.size
    return np.hstack([np.empty((size, 0))] + [term.weights for term in chosen]), encoded if chosen else None, currents


def _decode(fused: Plan, op: Neurons, terms: list[Term], taken: set[Term]) -> tuple[np.ndarray, Variable | None, bool]:
    """The decoders, what they give, and whether other terms still need the neurons' output."""
    chosen = [term for term in terms if _is_dense(term) and term.source.is_whole and term.target.size <= MOST_DECODED]
    if not chosen:
        return np.empty((0, op.output.size)), None, bool(terms)
    taken.update(chosen)
    stacked = chosen[0].weights if len(chosen) == 1 else np.vstack([term.weights for term in chosen])
    decoders, copies = distinct_rows(stacked)
    count, parts = len(decoders), -(-op.output.size // PART)
    decoded = Variable(count * parts)
    for start in range(0, decoded.size, count):
        first = 0
        for term in chosen:
            end = first + term.target.size
            if copies is None:
                fused.terms.append(Term(term.target, View(decoded, range(start + first, start + end))))
            else:
                fused.terms.append(Term(term.target, View(decoded, start + copies[0][first:end]), copies[1][first:end]))
            first = end
    return decoders, decoded, len(chosen) < len(terms)
