"""Probes whose values lie on other ranks. Each rank records its part, and the parts are added up in batches."""

from collections.abc import Mapping

import numpy as np

from isocortex.engine.plan import Record
from isocortex.engine.recording import Recording
from isocortex.ranks import world

VALUES_PER_BATCH = 1 << 21


class PartialRecordings:
    """`picks` gives, for each such record, the values that this rank has a part of."""

    def __init__(self, picks: Mapping[Record, np.ndarray]) -> None:
        self._picks = picks
        self.parts = {op: Recording(op.shape, op.period) for op, own in picks.items() if len(own)}
        values_per_step = sum(op.source.size / max(op.period, 1) for op in picks)
        self.batch_steps = max(1, int(VALUES_PER_BATCH / values_per_step)) if values_per_step else 2**62

    def merge_into(self, recordings: Mapping[Record, Recording]) -> None:
        if not self._picks:
            return
        own = {}
        for number, (op, picks) in enumerate(self._picks.items()):
            if len(part := self.parts.get(op, ())):
                own[number] = picks, np.reshape(part[:], (len(part), -1))[:, picks]
                self.parts[op].clear()
        gathered = world().gather("collecting probes", own)
        for number, op in enumerate(self._picks):
            if parts := [each[number] for each in gathered if number in each]:
                samples = np.zeros((len(parts[0][1]), op.source.size))
                for picks, values in parts:
                    samples[:, picks] += values
                recordings[op].append(samples.reshape(len(samples), *op.shape))
