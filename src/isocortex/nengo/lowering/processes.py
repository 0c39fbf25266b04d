"""Synapses and the other built-in processes."""

import zlib
from typing import Any

import nengo
import numpy as np
from nengo.builder.processes import SimProcess

from isocortex.engine.filters import add_response, as_first_order
from isocortex.engine.plan import Feed, Noise, Variable, View
from isocortex.nengo import stock
from isocortex.nengo.lowering import sources
from isocortex.nengo.lowering.signals import Lowering

SIGNAL_SOURCES = {
    nengo.processes.WhiteSignal: sources.WhiteSignal,
    nengo.processes.PresentInput: sources.Presentation,
    nengo.processes.Piecewise: sources.Pieces,
}


def lower_process(lowering: Lowering, op: SimProcess) -> bool:
    process, plan = op.process, lowering.plan
    if any(signal.base in lowering.readers for signal in op.state.values()):
        return False
    if op.input is None:
        value = _generated(lowering, process, op.output.size) if op.output.ndim == 1 else None
    elif (system := stock.linear_system(process, lowering.dt)) and op.input.shape == op.output.shape:
        if op.mode == "update":
            source = as_first_order(plan, lowering.read(op.input), system, lowering.name("synapse state"))
            lowering.update(op.output, *source, role="synapse")
            return True
        value = add_response(plan, lowering.read(op.input), system, lowering.name("synapse state"))
    else:
        return False
    if value is None:
        return False
    if op.mode == "update":
        lowering.update(op.output, value)
    else:
        lowering.add(op.output, value)
    return True


def _generated(lowering: Lowering, process: Any, size: int) -> View | None:
    kind, plan, dt = stock.provider(process, "make_step", "make_state", "get_rng"), lowering.plan, lowering.dt
    if kind is nengo.processes.WhiteNoise:
        return _white_noise(lowering, process, size)
    if kind is nengo.processes.FilteredNoise and (system := stock.linear_system(process.synapse, dt)):
        return add_response(plan, _white_noise(lowering, process, size), system, lowering.name("noise filter"))
    if kind not in SIGNAL_SOURCES or not SIGNAL_SOURCES[kind].suits(process, size):
        return None
    name = lowering.name("process")
    return plan.output(Feed(Variable(size), sources.Recipe(SIGNAL_SOURCES[kind], process, size, dt, name), name))


def _white_noise(lowering: Lowering, process: Any, size: int) -> View:
    """A seeded process keeps Nengo's own numbers. Any other is drawn in the kernel, which is far faster."""
    name, distribution = lowering.name("noise"), process.dist
    scale = 1 / np.sqrt(lowering.dt) if process.scale else 1.0
    if process.seed is None and sources.draws_in_blocks(distribution):
        gaussian = type(distribution) is nengo.dists.Gaussian
        low, width = (
            (distribution.mean, distribution.std)
            if gaussian
            else (distribution.low, distribution.high - distribution.low)
        )
        noise = Noise(Variable(size), gaussian, float(low * scale), float(width * scale), zlib.crc32(name.encode()))
        return lowering.plan.output(noise)
    white = nengo.processes.WhiteNoise(distribution, process.scale, seed=process.seed)
    return lowering.plan.output(
        Feed(Variable(size), sources.Recipe(sources.Samples, white, size, lowering.dt, name), name)
    )
