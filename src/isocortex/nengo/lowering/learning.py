"""Nengo's learning rules. Each changes a matrix by decay[i] * matrix[i, j] + left[i] * right[j], one step late."""

from typing import Any

import numpy as np
from nengo.builder import Signal
from nengo.builder.operator import Copy

from isocortex.engine.plan import Filter, MatrixVector, Outer, Product, Variable, View
from isocortex.nengo.lowering.signals import Lowering


def _times(lowering: Lowering, left: View, right: View, divide: bool = False) -> View:
    right = right if right.size == left.size else right.part(np.zeros(left.size, int))
    return lowering.plan.output(Product(left, right, Variable(left.size), divide))


def _scaled(lowering: Lowering, view: View, weights: Any) -> View:
    return lowering.plan.sum(view.size, (view, weights))


def _ones(size: int) -> View:
    return Variable(size, np.ones(size)).all


def _change(
    lowering: Lowering, delta: Signal, left: View, right: View, decay: tuple[View, Signal] | None = None
) -> None:
    plan, readers = lowering.plan, lowering.readers[delta.base]
    adding: Any = readers[0] if len(readers) == 1 else None
    if (
        type(adding) is Copy
        and adding.inc
        and adding.src_slice is adding.dst_slice is None
        and adding.src is delta
        and lowering.is_sole_writer(adding.dst)
        and (decay is None or decay[1] is adding.dst)
        and not lowering.keep_all
    ):
        # Nothing else sees the change, so only its factors need to wait for the next step.
        def delayed(view: View, role: str) -> View:
            return plan.output(Filter(Variable(view.size, name=lowering.name(f"learning {role}")), view))

        keep = _ones(left.size)
        if decay:
            keep = plan.sum(left.size, (keep, 1.0), (delayed(decay[0], "decay"), 1.0))
        matrix = lowering.own(adding.dst, "weights")
        plan.ops.append(Outer(matrix, keep, delayed(left, "rows"), delayed(right, "columns")))
        lowering.done.add(adding)
    else:
        keep, source = (decay[0], lowering.read(decay[1])) if decay else (Variable(left.size).all, None)
        lowering.update(delta, plan.output(Outer(Variable(delta.size), keep, left, right, source)))


def _is_outer(delta: Signal, left: Signal, right: Signal) -> bool:
    return delta.shape == (left.size, right.size)


def lower_pes(lowering: Lowering, op: Any) -> bool:
    if not _is_outer(op.delta, op.error, op.pre_filtered):
        return False
    error = _scaled(lowering, lowering.read(op.error), -op.learning_rate * lowering.dt / op.pre_filtered.size)
    _change(lowering, op.delta, error, lowering.read(op.pre_filtered))
    return True


def lower_bcm(lowering: Lowering, op: Any) -> bool:
    if not _is_outer(op.delta, op.post_filtered, op.pre_filtered):
        return False
    post, rate = lowering.read(op.post_filtered), op.learning_rate * lowering.dt
    excess = lowering.plan.sum(post.size, (post, rate), (lowering.read(op.theta), -rate))
    _change(lowering, op.delta, _times(lowering, post, excess), lowering.read(op.pre_filtered))
    return True


def lower_oja(lowering: Lowering, op: Any) -> bool:
    if not _is_outer(op.delta, op.post_filtered, op.pre_filtered):
        return False
    post, rate = lowering.read(op.post_filtered), op.learning_rate * lowering.dt
    decay = _scaled(lowering, _times(lowering, post, post), -op.beta * rate)
    _change(lowering, op.delta, _scaled(lowering, post, rate), lowering.read(op.pre_filtered), (decay, op.weights))
    return True


def lower_voja(lowering: Lowering, op: Any) -> bool:
    if not _is_outer(op.delta, op.post_filtered, op.pre_decoded):
        return False
    gated = _times(lowering, lowering.read(op.post_filtered), lowering.read(op.learning_signal))
    rate = op.learning_rate * lowering.dt
    decay = _scaled(lowering, gated, -rate), op.scaled_encoders
    _change(lowering, op.delta, _scaled(lowering, gated, rate * op.scale), lowering.read(op.pre_decoded), decay)
    return True


def lower_rls(lowering: Lowering, op: Any) -> bool:
    if not (_is_outer(op.delta, op.error, op.pre_filtered) and lowering.is_sole_writer(op.inv_gamma)):
        return False
    plan, rates = lowering.plan, lowering.read(op.pre_filtered)
    inverse = lowering.own(op.inv_gamma, "inv_gamma")
    direction = plan.output(MatrixVector(inverse.all, rates, Variable(rates.size)))
    length = plan.output(MatrixVector(rates, direction, Variable(1)))
    step = _times(lowering, direction, plan.sum(1, (length, -1.0), initial=np.array([-1.0])), divide=True)
    plan.ops.append(Outer(inverse, _ones(rates.size), direction, step, late=True))
    _change(lowering, op.delta, lowering.read(op.error), step)
    return True
