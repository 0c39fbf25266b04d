"""This rank's share of a plan of vectors.

A filter runs on every rank that reads it. Each rank sends those ranks its part of the filter's input, once a step.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from isocortex.engine.cluster.messages import Exchange, Message
from isocortex.engine.cluster.placement import Placement, place
from isocortex.engine.kernels.messages import RECEIVE, SEND
from isocortex.engine.plan import Call, Filter, Op, Plan, Record, Term, Variable, View
from isocortex.ranks import world

Masks = dict[Variable, np.ndarray]
NOTHING = np.empty(0, np.int64)


class Share(NamedTuple):
    plan: Plan
    owners: dict[Op | Variable, int]
    # Records whose values come from several ranks or from one, with the values that this rank has a part of.
    partial: dict[Record, np.ndarray]
    # The whole plan's operation for each that now takes its input from the exchange.
    originals: dict[Op, Op]


def _where(view: View) -> slice | np.ndarray:
    return slice(view.picks.start, view.picks.stop) if view.is_contiguous else view.indices()  # type: ignore[union-attr]


def _spread(seeds: Iterable[View], terms: list[Term], backward: bool) -> Masks:
    """The elements that the seeds reach through these terms."""
    leaving: defaultdict[Variable, list[tuple[View, View, bool]]] = defaultdict(list)
    for term in terms:
        near, far = (term.target, term.source) if backward else (term.source, term.target)
        leaving[near.variable].append((near, far, getattr(term.weights, "ndim", 0) == 2))
    masks: Masks = {}
    changed: dict[Variable, None] = {}

    def mark(view: View, chosen: np.ndarray | bool) -> None:
        if view.variable not in masks:
            masks[view.variable] = np.zeros(view.variable.size, bool)
        mask, where = masks[view.variable], _where(view)
        if len(new := np.flatnonzero(chosen & ~mask[where])):
            mask[view.indices()[new]], changed[view.variable] = True, None

    for view in seeds:
        mark(view, True)
    while changed:
        batch, changed = changed, {}
        for variable in batch:
            for near, far, mixes in leaving.get(variable, ()):
                if (chosen := masks[variable][_where(near)]).any():
                    mark(far, mixes or chosen)
    return masks


def _marked(masks: Masks, view: View) -> np.ndarray:
    return np.flatnonzero(masks[view.variable][_where(view)]) if view.variable in masks else NOTHING


def _active_terms(plan: Plan, placement: Placement, rank: int) -> tuple[list[Term], Masks]:
    """The terms that this rank may have to add, and the elements that it has a part of."""
    owners, completers = placement
    own = [node.all for node, owner in owners.items() if owner == rank and isinstance(node, Variable)]
    terms, partial = [], []
    for term in plan.terms:
        source, target = term.source.variable, term.target.variable
        if target not in completers:
            terms += [term] * (owners.get(target, rank) == rank)
        elif source in owners or source in completers:
            partial.append(term)
        elif completers[target] == rank:
            terms.append(term)
            own.append(term.target)
    for total, completer in completers.items():
        if total.initial is not None and completer == rank:
            own.append(total.all)
        elif total.initial is not None:
            # A sum's initial value counts once, so the other ranks take it off again.
            terms.append(Term(total.all, Variable(total.size, total.initial).all, -1.0))
    present = _spread(own, partial, backward=False)
    return terms + [term for term in partial if len(_marked(present, term.source))], present


def _needed_ops(plan: Plan, terms: list[Term], roots: list[Op], placement: Placement) -> set[Op]:
    """The roots, and the operations that any rank can run and that they depend on."""
    feeding: defaultdict[Variable, list[Variable]] = defaultdict(list)
    for term in terms:
        feeding[term.target.variable].append(term.source.variable)
    writers = {variable: op for op in plan.ops if op not in placement.owners for variable in op.writes}
    # Other ranks may want this one's part of any filter's input.
    pending = [view.variable for op in roots for view in op.reads] + list(placement.completers)
    needed, seen = set(roots), set(pending)
    while pending:
        variable = pending.pop()
        if op := writers.get(variable):
            needed.add(op)
        earlier = {*feeding.get(variable, ()), *(view.variable for view in (op.reads if op else ()))} - seen
        seen |= earlier
        pending += earlier
    return needed


def _connect(local: Plan, views: list[View], wanted: list[int], present: Masks) -> dict[int, View]:
    """Add the exchange, and give the sum of all ranks' parts of each wanted view."""
    rank, wishes = world().rank, world().gather("cutting the model", wanted)
    asked = {number for peer, numbers in enumerate(wishes) if peer != rank for number in numbers}
    own = {number: _marked(present, views[number]) for number in asked}
    offers = world().gather("cutting the model", {number: picks for number, picks in own.items() if len(picks)})
    totals = {number: Variable(views[number].size, summed=True).all for number in wanted}
    local.terms += [Term(totals[number], views[number]) for number in wanted if len(_marked(present, views[number]))]

    outgoing, incoming, messages = Variable(0, summed=True), Variable(0), []
    for peer in (peer for peer in range(len(wishes)) if peer != rank):
        sent, received = outgoing.size, incoming.size
        for number in (number for number in wishes[peer] if number in offers[rank]):
            picks = offers[rank][number]
            outgoing.size += len(picks)
            local.terms.append(Term(outgoing.all.part(slice(-len(picks), None)), views[number].part(picks)))
        for number in (number for number in wanted if number in offers[peer]):
            picks = offers[peer][number]
            incoming.size += len(picks)
            local.terms.append(Term(totals[number].part(picks), incoming.all.part(slice(-len(picks), None))))
        # An empty answer keeps a rank that only sends from running ahead.
        if outgoing.size > sent or incoming.size > received:
            messages.append(Message(SEND, peer, sent, outgoing.size - sent))
            messages.append(Message(RECEIVE, peer, received, incoming.size - received))
    if messages:
        local.ops.append(Exchange(outgoing.all, incoming, messages))
    return totals


def _is_echoed(op: Op) -> bool:
    """Users' functions run on every rank, so that the script's objects stay alike. Only one rank's result counts."""
    return isinstance(op, Call) and op.strict


def _reading(op: Any, old: View, new: View) -> Op:
    if isinstance(op, Filter):
        return dataclasses.replace(op, source=new)
    return dataclasses.replace(op, inputs=tuple(new if view is old else view for view in op.inputs))


def _trimmed(plan: Plan) -> list[Term]:
    """Without the rows of matrices that feed only other ranks."""
    needed, terms = _spread((view for op in plan.ops for view in op.reads), plan.terms, backward=True), []
    for term in plan.terms:
        if len(rows := _marked(needed, term.target)):
            trims = len(rows) < term.target.size and type(term.weights) is np.ndarray and term.weights.ndim == 2
            terms.append(Term(term.target.part(rows), term.source, term.weights[rows]) if trims else term)
    return terms


def cut(plan: Plan, earlier: Mapping[Op | Variable, int]) -> Share:
    """Every rank must have a plan of the same structure. The weights of other ranks' operations are not read."""
    rank, placement = world().rank, place(plan, world().size, earlier)
    owners, completers = placement
    outline = hash((len(plan.terms), *(owners.get(op, -2) for op in plan.ops)))
    world().require_same("cutting the model", outline, "The ranks have different models.")
    terms, present = _active_terms(plan, placement, rank)

    def is_split(view: View) -> bool:
        return view.variable in owners or view.variable in completers

    records = [op for op in plan.ops if isinstance(op, Record)]
    partial = {op: _marked(present, op.source) for op in records if is_split(op.source)}
    roots = [op for op in plan.ops if owners.get(op) == rank or _is_echoed(op)]
    needed = _needed_ops(plan, terms, roots + [op for op in records if len(partial.get(op, [0]))], placement)
    inputs = [
        (op, view)
        for op in plan.ops
        if _is_echoed(op) or (isinstance(op, Filter) and op not in owners)
        for view in op.reads
        if is_split(view)
    ]
    wanted = [number for number, (op, _) in enumerate(inputs) if op in needed and owners.get(op) != rank]
    local, stand_ins = Plan(plan.dt, terms, [op for op in plan.ops if op in needed]), dict[Op, Op]()
    for number, total in _connect(local, [view for _, view in inputs], wanted, present).items():
        op, view = inputs[number]
        stand_ins[op] = _reading(stand_ins.get(op, op), view, total)
    local.ops = [stand_ins.get(op, op) for op in local.ops]
    local.terms = _trimmed(local)
    return Share(local, owners, partial, {new: old for old, new in stand_ins.items()})
