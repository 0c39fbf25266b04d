"""Lay a circuit out as the table that the kernel walks."""

import graphlib
import math
from collections.abc import Iterable, Mapping

import numpy as np

from isocortex.engine.native.lanes import WIDTH
from isocortex.errors import LoopError, OptionError
from isocortex.models.retina.kernels import steps
from isocortex.models.retina.signals import Feedback, Signal

MOST_BLOCKS = 10_000
# A filter that moves by less than this share in a step would stall short of its input in plain float32.
SLOW_SHARE = 0.01
# Deriche (1993): a Gaussian of unit width is the real part of Σ weight · exp(exponent · |x|).
EXPONENTS = np.array([-1.783 + 0.6318j, -1.723 + 1.997j])
WEIGHTS = np.array([1.68 - 3.735j, -0.6803 + 0.2598j])
FOREVER = 1e20
REMEMBERING = steps.LOWPASS, steps.COMPARTMENT, steps.SPIKES


class Program:
    """`places` gives where each signal's image starts, and `size` how many values they take in all."""

    def __init__(self, circuit: Mapping[str, Signal], pixels: int, dt: float, pixels_per_degree: float) -> None:
        self.signals = _in_order(circuit.values())
        self.layers = list(dict.fromkeys(signal for signal in circuit.values() if signal.kind == steps.SPIKES))
        self._dt, self._pixels_per_degree = dt, pixels_per_degree
        stages = _stages(self.signals)
        self.blocks = [block for stage in stages for block in stage]
        self.starts = np.cumsum([0, *map(len, stages)], dtype=np.int64)
        # An odd number of cache lines, so that images do not compete for the same sets.
        stride = (-(-pixels // WIDTH) | 1) * WIDTH
        passing = _passing(stages) - {*circuit.values(), *(layer.inputs[0] for layer in self.layers)}
        whole = [signal for signal in self.signals if signal not in passing]
        self.places = {signal: index * stride for index, signal in enumerate(whole)}
        self.size, self.strip_size = len(whole) * stride, (1 + max(map(len, stages), default=0)) * steps.STRIP
        for stage in stages:
            strips = [block for block in stage if block in passing]
            self.places |= {block: -index * steps.STRIP for index, block in enumerate(strips, 1)}
        self.table = np.zeros((len(self.blocks), steps.COLUMNS), np.int64)
        for row, block in zip(self.table, self.blocks, strict=True):
            places = (self.places[each] for each in (block, block.inputs[0], block.inputs[-1]))
            row[: steps.LAYER] = np.array([block.kind, *places])
            if block.kind == steps.SPIKES:
                row[steps.LAYER] = self.layers.index(block)
            elif block.kind == steps.LOWPASS and self._constants(block, dt, 1.0)[0] < SLOW_SHARE:
                row[[steps.KIND, steps.SECOND]], self.size = (steps.SLOW_LOWPASS, self.size), self.size + stride

    def constants(self, damping: float | None = None) -> np.ndarray:
        """With `damping`, a step takes filters to their steady state, and moves feedback by that share of the way."""
        table = np.zeros((len(self.blocks), steps.CONSTANTS), np.float32)
        for row, block in zip(table, self.blocks, strict=True):
            values = self._constants(block, FOREVER, damping) if damping else self._constants(block, self._dt, 1.0)
            row[: len(values)] = values
        return table

    def _constants(self, block: Signal, dt: float, damping: float) -> tuple[float, ...]:
        match block.kind:
            case steps.LOWPASS:
                share = damping if isinstance(block, Feedback) else -math.expm1(-dt / block.settings[0])
                kept = float(np.float32(1 - share))
                # The two sum to exactly one.
                return (1 - kept, kept) if share >= SLOW_SHARE else (share, kept)
            case steps.COMPARTMENT:
                return (dt / block.settings[0],)
            case steps.SPIKES:
                return 0.0 if dt == FOREVER else dt / 1000, block.settings[0]
            case steps.BLUR:
                return _deriche(block.settings[0] * self._pixels_per_degree)
        return block.settings


def _deriche(sigma: float) -> tuple[float, ...]:
    """Poles, weights of their states, the states for a constant input of 1, and the weight of the pixel itself."""
    poles = np.exp(EXPONENTS / max(sigma, 0.1)).astype(np.complex64).astype(complex)
    weights = WEIGHTS / (WEIGHTS * (1 + poles) / (1 - poles)).real.sum()
    # Both directions count the pixel itself.
    return *np.concatenate([poles, weights.conj(), 1 / (1 - poles)]).view(float), -weights.real.sum()


def _in_order(outputs: Iterable[Signal]) -> list[Signal]:
    """Every signal that these depend on, each after those that it needs in the same step."""
    needs: dict[Signal, tuple[Signal, ...]] = {}
    waiting = list(outputs)
    while waiting:
        if (signal := waiting.pop()) in needs:
            continue
        if isinstance(signal, Feedback) and not signal.inputs:
            raise LoopError("A Feedback follows nothing. Close its loop with follow().")
        if any(each.kind == steps.SPIKES for each in signal.inputs):
            raise OptionError("Spikes end a circuit. Give further blocks their rate instead.")
        needs[signal] = () if isinstance(signal, Feedback) else signal.inputs
        waiting += signal.inputs
        if len(needs) > MOST_BLOCKS:
            raise OptionError(f"A circuit can have at most {MOST_BLOCKS:,} blocks.")
    return list(graphlib.TopologicalSorter(needs).static_order())


def _stages(signals: list[Signal]) -> list[list[Signal]]:
    """Blurs alone, and between them as few runs of other blocks as can be. Feedback is taken up last."""
    depths: dict[Signal, int] = {}
    for signal in signals:
        before = 0 if isinstance(signal, Feedback) else max((depths[each] for each in signal.inputs), default=0)
        depths[signal] = before + (signal.kind == steps.BLUR)
    runs: list[list[Signal]] = [[] for _ in range(max(depths.values()) + 1)]
    blurs: list[list[Signal]] = [[] for _ in runs]
    for signal in signals:
        if signal.kind is not None and not isinstance(signal, Feedback):
            (blurs if signal.kind == steps.BLUR else runs)[depths[signal]].append(signal)
    runs[-1] += [signal for signal in signals if isinstance(signal, Feedback)]
    stages = (stage for own, run in zip(blurs, runs, strict=True) for stage in (*([blur] for blur in own), run))
    return [stage for stage in stages if stage]


def _passing(stages: list[list[Signal]]) -> set[Signal]:
    """Blocks with no memory that only their own stage reads. They need a strip, not an image."""
    homes = {block: number for number, stage in enumerate(stages) for block in stage}
    kept = {given for block, home in homes.items() for given in block.inputs if homes.get(given) != home}
    return {block for block in homes if block.kind not in (*REMEMBERING, steps.BLUR)} - kept
