"""Connections with no learning and a dense transform or none, built directly."""

import functools
from dataclasses import dataclass
from typing import Any

import nengo
import numpy as np
from nengo.base import ObjView
from nengo.builder import Signal
from nengo.builder.connection import BuiltConnection
from nengo.builder.transforms import multiply
from nengo.dists import Distribution
from nengo.ensemble import Neurons
from nengo.transforms import NoTransform

from isocortex.engine.filters import as_first_order
from isocortex.engine.plan import Filter, Term, Variable, View
from isocortex.nengo import stock
from isocortex.nengo.building.decoders import Decoding
from isocortex.nengo.building.elsewhere import BuiltElsewhere, built_by_nengo, unknown
from isocortex.nengo.building.lean import LeanConnection
from isocortex.nengo.building.parts import Context, SignalTable

EVERYTHING = slice(None)
# A transform from at most this many values to more is applied after the synapse, and never multiplied out.
NARROW = 64


@dataclass(slots=True)
class DirectConnection:
    model: Any
    weighted: View | None
    by_reference: bool

    def view(self, obj: Any, side: str) -> None:
        return None

    def signals(self, obj: Any, table: SignalTable) -> dict[str, Signal | None]:
        weights, sig = self.model.params[obj].weights, self.model.sig
        signals = {"in": sig[obj.pre_obj]["out"], "out": sig[obj.post_obj]["in"], "weights": None}
        if weights is not None:
            signals["weights"] = table.constant(weights, f"{obj}.weights", self.by_reference)
        if self.weighted is not None:
            signals["weighted"] = table.signal(self.weighted.variable, f"{obj}.weighted")
        return signals


def _object_and_slice(end: Any) -> tuple[Any, Any]:
    return (end.obj, end.slice) if isinstance(end, ObjView) else (end, EVERYTHING)


def _gains(built: Any, neurons: Neurons) -> Any:
    return unknown(neurons.size_in) if isinstance(built, BuiltElsewhere) else built.gain


def build_connection(context: Context, connection: nengo.Connection, name: str) -> bool:
    model, plan = context.model, context.model.plan
    (pre, pre_slice), (post, post_slice) = _object_and_slice(connection.pre), _object_and_slice(connection.post)
    source, target = model.view(pre, "out"), model.view(post, "in")
    transform, synapse, solver = connection.transform, connection.synapse, connection.solver
    if connection in context.left_to_nengo or not (source and target and source.size and target.size):
        return False
    if type(transform) not in (nengo.Dense, NoTransform) or not context.is_stock(transform) or solver.weights:
        return False
    system = None if synapse is None else context.once(stock.linear_system, synapse, model.dt)
    if synapse is not None and not (system and context.is_stock(synapse)):
        return False
    decoded = isinstance(pre, nengo.Ensemble) and not isinstance(pre.neuron_type, nengo.Direct)
    gain: Any = _gains(model.params[post.ensemble], post) if isinstance(post, Neurons) else 1.0
    if gain is None or not (context.decodes(solver) if decoded else connection.function is None):
        return False

    rng = functools.cache(lambda: context.rng(model.seeds[connection])) if decoded else None
    drawn = isinstance(getattr(transform, "init", None), Distribution)
    # A drawn transform comes after the solver's own random numbers, so every rank must solve for it.
    solved_elsewhere = decoded and isinstance(model.params[pre], BuiltElsewhere) and not drawn
    decoding = context.solver.request(context, connection, rng) if rng and not solved_elsewhere else None
    weights: Any = None
    if type(transform) is nengo.Dense:
        weights = transform.sample(rng() if rng and drawn else context.rng(model.seeds[connection]) if drawn else None)
        weights = weights.astype(np.float64, order="C")
        if np.isnan(weights.sum()):
            return False
    source, target = source if decoded else source.part(pre_slice), target.part(post_slice)
    gain = gain[post_slice] if isinstance(post, Neurons) else None
    widens = weights is not None and weights.ndim == 2 and weights.shape[0] > weights.shape[1]
    widens = widens and (weights.shape[1] <= NARROW or not isinstance(pre, Neurons))

    # The value flows from the source through `first`, then the synapse, then `last`.
    first = Term(target, source, 1.0 if widens or weights is None else weights)
    plan.terms.append(first)
    value = None
    if system or widens or gain is not None:
        value = first.target = Variable(weights.shape[1] if widens else target.size, summed=True).all
        if system:
            state = Variable(value.size, name=f"{name}/synapse")
            value = plan.output(Filter(state, *as_first_order(plan, value, system, f"{name}/synapse state")))
        if widens and gain is not None:
            last = unknown(*weights.shape) if np.isnan(gain[0]) else gain[:, None] * weights
        else:
            last = weights if widens else gain
        plan.terms.append(Term(target, value, 1.0 if last is None else last))

    by_reference = not (widens and (decoded or gain is not None))
    model.built[connection] = DirectConnection(model, None if widens else value, by_reference)
    model.params[connection] = BuiltConnection(None, None, weights, transform)
    if solved_elsewhere:
        first.weights = unknown(first.target.size, source.size)
        model.params[connection] = BuiltElsewhere(functools.partial(built_by_nengo, model, connection))
    elif decoding:
        context.after_solving.append(functools.partial(_take_decoders, model, connection, first, decoding, widens))
    return True


def _take_decoders(model: Any, connection: nengo.Connection, term: Term, decoding: Decoding, factored: bool) -> None:
    _, _, transform_weights, transform = model.params[connection]
    if factored:
        term.weights, weights = decoding.decoders, (transform_weights, decoding.decoders)
    elif transform_weights is None:
        term.weights = weights = decoding.decoders.copy()
    else:
        term.weights = weights = multiply(transform_weights, decoding.decoders)
    points = model.params[connection.pre_obj][0] if decoding.points is None else decoding.points
    model.params[connection] = LeanConnection(points, decoding.info, weights, transform)
