"""Neo's spike trains and blocks, made and merged in linear time."""

from typing import Any

import neo
import numpy as np
from neo.core.dataobject import ArrayDict
from neo.core.spiketrainlist import SpikeTrainList


class SortedTrains(SpikeTrainList):
    """Makes each cell's train from one sort. Neo's own list scans every spike once for each cell."""

    def _spiketrains_from_array(self) -> None:
        cells, ids = self._channel_id_array, np.asarray(self._all_channel_ids)
        order = np.argsort(cells, kind="stable")
        times, starts = self._spike_time_array[order], np.searchsorted(cells[order], [ids, ids + 1])
        shared = {name: value for name, value in self._annotations.items() if name != "source_index"}
        # Slices of one train skip the constructor's handling of units, which takes most of its time.
        whole, self._items = neo.SpikeTrain(times, **self._spiketrain_metadata), []
        for cell, index, first, end in zip(ids.tolist(), self._annotations["source_index"], *starts, strict=True):
            train: Any = np.ndarray.__getitem__(whole, slice(first, end))
            train.t_start, train.t_stop = whole.t_start.copy(), whole.t_stop.copy()
            train.array_annotations = ArrayDict(len(train))
            train.annotations = shared | {"channel_id": cell, "source_index": index}
            train.segment = self.segment
            self._items.append(train)

    def __reduce_ex__(self, protocol: Any) -> tuple:
        """Files hold Neo's own class, so that they open without this package."""
        return object.__new__, (SpikeTrainList,), vars(self)


def merged(blocks: list[neo.Block], sizes: list[int]) -> neo.Block:
    """Uses up the blocks of populations of these sizes. Neo's own merge compares each train with every other."""
    trains: dict[str, list[neo.SpikeTrain]] = {}
    for block, offset in zip(blocks, np.cumsum([0, *sizes]), strict=False):
        for segment in block.segments:
            trains.setdefault(segment.name, []).extend(segment.spiketrains)
            segment.spiketrains, segment.block = SpikeTrainList(parent=segment), blocks[0]
            for signal in segment.analogsignals:
                signal.array_annotations["channel_index"] += offset
                signal.segment = next((s for s in blocks[0].segments if s.name == segment.name), segment)
    for block in blocks[1:]:
        blocks[0].merge(block)
    for segment in blocks[0].segments:
        segment.spiketrains._items = trains[segment.name]
        for train in trains[segment.name]:
            train.segment = segment
    return blocks[0]
