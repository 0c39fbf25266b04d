"""Ensembles and plain nodes, built directly. Each builder says whether it could take the object."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import nengo
import numpy as np
from nengo.builder import Signal
from nengo.builder.ensemble import BuiltEnsemble, gen_eval_points, get_gain_bias
from nengo.dists import Distribution

from isocortex.engine.kernels.neurons import MODELS
from isocortex.engine.plan import Neurons, Term, Variable, View
from isocortex.nengo import stock
from isocortex.nengo.building.elsewhere import BuiltElsewhere, unknown
from isocortex.nengo.building.lean import Drawn, LeanEnsemble, QuickShuffling
from isocortex.nengo.building.parts import Context, SignalTable

FLOAT = np.dtype(np.float64)


@dataclass(slots=True)
class DirectEnsemble:
    """Serves both the ensemble and its `neurons`."""

    represented: Variable
    stages: list[Neurons]
    built: BuiltEnsemble

    def view(self, obj: Any, side: str) -> View:
        if side == "out":
            return self.stages[-1].output.all
        return self.represented.all if isinstance(obj, nengo.Ensemble) else self.stages[0].current

    def signals(self, obj: Any, table: SignalTable) -> dict[str, Signal | None]:
        variables = {side: self.view(obj, side).variable for side in ("in", "out")}
        if isinstance(obj, nengo.Ensemble):
            constants = {"encoders": self.built.scaled_encoders}
        else:
            constants = {"bias": self.built.bias}
            if len(self.stages) > 1:
                variables["rate_out"] = self.stages[0].output
            for stage in self.stages:
                variables |= zip(MODELS[stage.model].state, stage.state, strict=True)
        signals = {key: table.signal(variable, f"{obj}.{key}") for key, variable in variables.items()}
        return signals | {key: table.constant(values, f"{obj}.{key}") for key, values in constants.items()}


class DirectNode(NamedTuple):
    values: Variable

    def view(self, obj: Any, side: str) -> View | None:
        return self.values.all if side == "out" or self.values.summed else None

    def signals(self, obj: Any, table: SignalTable) -> dict[str, Signal | None]:
        signal = table.signal(self.values, f"{obj}.out")
        return {"in": signal if self.values.summed else None, "out": signal}


def build_node(context: Context, node: nengo.Node, name: str) -> bool:
    output = node.output
    if output is None and node.size_in > 0:
        values = Variable(node.size_in, summed=True)
    elif isinstance(output, np.ndarray) and output.ndim == 1 and np.isfinite(output).all():
        values = Variable(output.size, output.astype(FLOAT))
    else:
        return False
    context.model.built[node], context.model.params[node] = DirectNode(values), None
    return True


def _stages(neurons: Any, dt: float) -> list[tuple[Any, stock.Dynamics]] | None:
    """The neuron type, after the rate type that drives it if there is one; None unless all can be built directly."""
    kinds = [neurons.base_type, neurons] if isinstance(neurons, nengo.neurons.RatesToSpikesNeuronType) else [neurons]
    stages = []
    for kind in kinds:
        dynamics = stock.dynamics(kind, dt)
        if not (dynamics and stock.has_stock_builder(type(kind)) and stock.provider(kind, "make_state")):
            return None
        if set(kind.state) != set(MODELS[dynamics.model].state):
            return None
        stages.append((kind, dynamics))
    return stages


def build_ensemble(context: Context, ensemble: nengo.Ensemble, name: str) -> bool:
    model = context.model
    kinds = context.once(_stages, ensemble.neuron_type, model.dt)
    if not kinds or ensemble in context.left_to_nengo:
        return False
    if ensemble in model.elsewhere:
        return _outline_ensemble(context, ensemble, name, kinds)
    built = _sample(ensemble, context.rng(model.seeds[ensemble]))
    if built is None:
        return False
    size = len(built.gain)
    starts = []
    for kind, _ in kinds:
        initial = kind.make_state(size, rng=context.rng(model.seeds[ensemble] + 1), dtype=FLOAT)
        stream = stock.stream_of(initial.pop("rng", None))
        if any(values.shape != (size,) or np.isnan(values).any() for values in initial.values()):
            return False
        starts.append((initial, stream))

    points = ensemble.eval_points
    if context.is_lean and isinstance(points, Distribution) and stock.is_nengos(type(points)):
        context.recent_points[ensemble] = built.eval_points
        built = LeanEnsemble(Drawn(points, built.eval_points.shape, ensemble.radius, model.seeds[ensemble]), *built[1:])
    _add_to_plan(model, ensemble, name, kinds, starts, built, (built.scaled_encoders, built.bias))
    return True


def _outline_ensemble(context: Context, ensemble: nengo.Ensemble, name: str, kinds: list) -> bool:
    seed = context.model.seeds[ensemble]
    built = BuiltElsewhere(lambda: _sample(ensemble, QuickShuffling(seed)))
    drive = unknown(ensemble.n_neurons, ensemble.dimensions), None
    _add_to_plan(context.model, ensemble, name, kinds, [({}, 0)] * len(kinds), built, drive)
    return True


def _add_to_plan(
    model: Any,
    ensemble: nengo.Ensemble,
    name: str,
    kinds: list,
    starts: list[tuple[dict, int]],
    built: Any,
    drive: tuple,
) -> None:
    """`starts` is each stage's initial state and random stream, and `drive` the encoders and biases."""
    size, stages = ensemble.n_neurons, list[Neurons]()
    represented, current = Variable(ensemble.dimensions, summed=True), Variable(size, drive[1], summed=True)
    model.plan.terms.append(Term(current.all, represented.all, drive[0]))
    for (_, dynamics), (initial, stream) in zip(kinds, starts, strict=True):
        state = tuple(Variable(size, initial.get(key), name=f"{name}/{key}") for key in MODELS[dynamics.model].state)
        stages.append(Neurons(dynamics.model, dynamics.parameters, current.all, Variable(size), state, stream))
        current = stages[-1].output
    model.plan.ops += stages
    model.built[ensemble] = model.built[ensemble.neurons] = DirectEnsemble(represented, stages, built)
    if ensemble.noise is not None:
        model.build(ensemble.noise, sig_out=model.sig[ensemble.neurons]["in"], mode="inc")
    model.params[ensemble] = built


def _sample(ensemble: nengo.Ensemble, rng: np.random.RandomState) -> BuiltEnsemble | None:
    """Draw in Nengo's order. Anything amiss gives None, so that Nengo's builder reports it in its own words."""
    points = gen_eval_points(ensemble, ensemble.eval_points, rng=rng, dtype=FLOAT)
    size, encoders = ensemble.n_neurons, ensemble.encoders
    if isinstance(encoders, Distribution):
        encoders = encoders.sample(size, ensemble.dimensions, rng=rng)
    encoders = np.array(encoders, FLOAT, ndmin=2)
    if ensemble.normalize_encoders:
        lengths = np.sqrt((encoders**2).sum(axis=1, keepdims=True))
        if not lengths.all():
            return None
        encoders /= lengths
    gain, bias, max_rates, intercepts = get_gain_bias(ensemble, rng, dtype=FLOAT)
    if not gain.shape == bias.shape == (size,) or encoders.shape != (size, ensemble.dimensions):
        return None
    scaled = encoders * (gain / ensemble.radius)[:, None]
    if np.isnan(scaled.sum() + bias.sum()):
        return None
    return BuiltEnsemble(points, encoders, intercepts, max_rates, scaled, gain, bias)
