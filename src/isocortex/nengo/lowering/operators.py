"""Lower a whole model. Each function here lowers one kind of operator, or returns False to leave it to Python."""

from collections.abc import Callable
from typing import Any

import numpy as np
from nengo.builder import Model, Operator, Signal, learning_rules, operator
from nengo.builder.neurons import SimNeurons
from nengo.builder.probe import SimProbe
from nengo.builder.processes import SimProcess
from nengo.builder.transforms import GeneralConvInc
from nengo.transforms import SparseMatrix

from isocortex.engine.convolution import Axis, add_convolution
from isocortex.engine.kernels.neurons import MODELS
from isocortex.engine.plan import Call, MatrixVector, Neurons, Product, Record, Term, Variable, View
from isocortex.nengo import stock
from isocortex.nengo.lowering import learning
from isocortex.nengo.lowering.processes import lower_process
from isocortex.nengo.lowering.routines import NodeFunction, run_in_python
from isocortex.nengo.lowering.signals import Lowering


def lower(model: Model, keep_all: bool) -> tuple[Lowering, dict[Any, Record]]:
    """`keep_all` leaves every signal readable, at some cost in speed. Also gives each probe's record."""
    lowering = Lowering(model, keep_all)
    # Rules go first, since they may take over the operator that adds their change to the weights.
    for op in sorted(model.operators, key=lambda op: type(op).__module__ != learning_rules.__name__):
        if op not in lowering.done and hasattr(op, "make_step"):
            lowering.owner = getattr(model, "names", {}).get(op, "model")
            lower_one = LOWERINGS.get(stock.provider(op, "make_step"))
            if not (lower_one and (lower_one is _clock or _all_real(op)) and lower_one(lowering, op) is not False):
                run_in_python(lowering, op)
    lowering.finish()
    records = {}
    for probe in model.probes:
        signal = model.sig[probe]["in"]
        lowering.read(signal)
        period = 1.0 if probe.sample_every is None else probe.sample_every / model.dt
        records[probe] = Record(lowering.visible(signal), signal.shape, period)
    lowering.plan.ops += records.values()
    if keep_all:
        bases = {signal.base: None for op in model.operators for signal in op.all_signals if not signal.sparse}
        lowering.plan.watched += [
            lowering.visible(base).variable for base in bases if base not in lowering.table.weights
        ]
    return lowering, records


def _all_real(op: Operator) -> bool:
    return all(signal.dtype.kind == "f" for signal in op.sets + op.incs + op.updates)


def _clock(lowering: Lowering, op: operator.TimeUpdate) -> bool:
    return op.step is lowering.model.step and op.time is lowering.model.time


def _reset(lowering: Lowering, op: operator.Reset) -> None:
    lowering.start_from(op.dst, np.array(op.value))


def _picked(view: View, signal: Signal, which: Any) -> tuple[View, tuple[int, ...]]:
    if which is None:
        return view, signal.shape
    picks = np.arange(signal.size).reshape(signal.shape)[which]
    return view.part(picks.ravel()), picks.shape


def _broadcast(view: View, shape: tuple[int, ...], wanted: tuple[int, ...]) -> View:
    if view.size == np.prod(wanted):
        return view
    return view.part(np.broadcast_to(np.arange(view.size).reshape(shape), wanted).ravel())


def _fits(wanted: tuple[int, ...], *shapes: tuple[int, ...]) -> bool:
    try:
        return np.prod(np.broadcast_shapes(wanted, *shapes)) == np.prod(wanted)
    except ValueError:
        return False


def _copy(lowering: Lowering, op: operator.Copy) -> bool:
    plain = op.src_slice is None and op.dst_slice is None and op.src.shape == op.dst.shape
    if plain and not op.inc and op.src.readonly and lowering.is_constant(op.src):
        lowering.start_from(op.dst, lowering.weights(op.src, op.src.initial_value.reshape(-1)))
        return True
    source, source_shape = _picked(lowering.read(op.src), op.src, op.src_slice)
    target, target_shape = _picked(lowering.table.view(op.dst), op.dst, op.dst_slice)
    if (op.dst_slice is not None and not op.inc) or not _fits(target_shape, source_shape):
        return False
    lowering.summed(op.dst)
    lowering.plan.terms.append(Term(target, _broadcast(source, source_shape, target_shape)))
    return True


def _elementwise(lowering: Lowering, op: operator.ElementwiseInc) -> bool:
    shape = op.Y.shape
    if not _fits(shape, op.A.shape, op.X.shape) or np.prod(np.broadcast_shapes(op.A.shape, op.X.shape)) != op.Y.size:
        return False
    source = _broadcast(lowering.read(op.X), op.X.shape, shape)
    if lowering.is_constant(op.A):
        values = op.A.initial_value
        values = values if values.size in (1, op.Y.size) else np.broadcast_to(values, shape)
        lowering.add(op.Y, source, lowering.weights(op.A, values.reshape(-1)))
    else:
        product = Product(_broadcast(lowering.read(op.A), op.A.shape, shape), source, Variable(op.Y.size))
        lowering.add(op.Y, lowering.plan.output(product))
    return True


def _dot(lowering: Lowering, op: operator.DotInc) -> bool:
    shape = op.Y.size, op.X.size
    if op.A.shape not in (shape, (op.X.size,) if op.Y.size == 1 else None):
        return op.X.size == op.Y.size and op.A.ndim == 0 and _elementwise(lowering, op)
    if not lowering.is_constant(op.A):
        if op.A.sparse:
            return False
        product = MatrixVector(lowering.read(op.A), lowering.read(op.X), Variable(op.Y.size))
        lowering.add(op.Y, lowering.plan.output(product))
        return True
    matrix = op.A.initial_value
    matrix = matrix.allocate() if isinstance(matrix, SparseMatrix) else matrix
    lowering.add(op.Y, lowering.read(op.X), lowering.weights(op.A, matrix if op.A.sparse else matrix.reshape(shape)))
    return True


def _convolution(lowering: Lowering, op: GeneralConvInc) -> bool:
    conv, transposed = op.conv, op.is_transpose
    if conv.dimensions > 2 or not lowering.is_constant(op.W):
        return False
    axes = [Axis(1, 1, 1, 1, 0)] * (2 - conv.dimensions)
    sides = conv.input_shape.spatial_shape, conv.output_shape.spatial_shape, conv.kernel_size, conv.strides
    for inputs, outputs, kernel, stride in zip(*sides, strict=True):
        small, large = (inputs, outputs) if transposed else (outputs, inputs)
        padding = max((small - 1) * stride + kernel - large, 0) // 2 if conv.padding.lower() == "same" else 0
        axes.append(Axis(inputs, outputs, kernel, stride, padding))
    kernel = lowering.weights(op.W, op.W.initial_value.reshape(axes[0].kernel, axes[1].kernel, *op.W.shape[-2:]).copy())
    source, target = lowering.read(op.X), lowering.summed(op.Y)
    if not conv.channels_last:
        source = source.part(np.arange(source.size).reshape(conv.input_shape.n_channels, -1).T.ravel())
        target = target.part(np.arange(target.size).reshape(conv.n_filters, -1).T.ravel())
    convolved = add_convolution(lowering.plan, source, kernel, axes[0], axes[1], conv.groups, transposed)
    lowering.plan.terms.append(Term(target, convolved))
    return True


def _neurons(lowering: Lowering, op: SimNeurons) -> bool:
    dynamics = stock.dynamics(op.neurons, lowering.dt)
    if not dynamics or set(op.state) != set(MODELS[dynamics.model].state):
        return False
    if any(signal.shape != (op.J.size,) for signal in op.sets):
        return False
    state = tuple(lowering.output(op.state[key], is_state=True) for key in MODELS[dynamics.model].state)
    stream = stock.stream_of(op.state_extra.get("rng"))
    lowering.plan.ops.append(Neurons(*dynamics, lowering.read(op.J), lowering.output(op.output), state, stream))
    return True


def _function(lowering: Lowering, op: operator.SimPyFunc) -> bool:
    if op.t not in (None, lowering.model.time) or any(s.ndim != 1 for s in (op.x, op.output) if s is not None):
        return False
    if op in getattr(lowering.model, "rule_names", ()):
        return False
    inputs = () if op.x is None else (lowering.read(op.x),)
    outputs = () if op.output is None else (lowering.output(op.output),)
    function = NodeFunction(op.fn, op.t is not None)
    lowering.plan.ops.append(Call(inputs, outputs, function, lowering.name("function"), strict=True))
    return True


LOWERINGS: dict[type | None, Callable[[Lowering, Any], bool | None]] = {
    operator.TimeUpdate: _clock,
    operator.Reset: _reset,
    operator.Copy: _copy,
    operator.ElementwiseInc: _elementwise,
    operator.DotInc: _dot,
    operator.SimPyFunc: _function,
    GeneralConvInc: _convolution,
    SimNeurons: _neurons,
    SimProcess: lower_process,
    SimProbe: lambda lowering, op: True,
    learning_rules.SimPES: learning.lower_pes,
    learning_rules.SimRLS: learning.lower_rls,
    learning_rules.SimBCM: learning.lower_bcm,
    learning_rules.SimOja: learning.lower_oja,
    learning_rules.SimVoja: learning.lower_voja,
}
