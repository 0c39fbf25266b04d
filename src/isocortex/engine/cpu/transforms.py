"""The kernel calls for large constant matrices and convolutions."""

import itertools

import numpy as np

from isocortex.engine.alignment import aligned
from isocortex.engine.kernels import transforms
from isocortex.engine.kernels.active import WIDE, WORD
from isocortex.engine.native.lanes import WIDTH
from isocortex.engine.passes.matrices import Deliver
from isocortex.engine.plan import Windowed
from isocortex.engine.programs.layout import WORD_BYTES, Layout, at
from isocortex.engine.programs.tasks import MOST_TASKS, PRODUCT_NANOSECONDS, PRODUCTS_PER_TASK, pieces_of


def _panels(weights: np.ndarray, dtype: np.dtype) -> np.ndarray:
    width = weights.shape[1]
    padded = np.pad(weights.astype(dtype), ((0, 0), (0, -width % WIDTH)))
    wide = width - width % WIDE
    starts = [*range(0, wide, WIDE), *range(wide, padded.shape[1] + 1, WIDTH)]
    return aligned(np.concatenate([padded[:, a:b].ravel() for a, b in itertools.pairwise(starts)]), dtype)


def _groups_of_places(op: Windowed) -> list[tuple[int, int]]:
    """Each task converts all the inputs that it reaches, so neighbouring tasks should not overlap much."""
    used = op.spans[..., 1] > op.spans[..., 0]
    firsts = np.where(used, op.spans[..., 0], op.source.size).min(axis=1)
    reach = (np.where(used, op.spans[..., 1], 0).max(axis=1) - firsts).max()
    most = max(2, int(op.source.size // max(reach, 1)) // 2 * 2)
    return pieces_of(len(op.spans), op.weights.size // 8, -(-len(op.spans) // most))


def add_windowed(op: Windowed, layout: Layout, stage: int, inputs: list[int]) -> None:
    (rows, width), places = op.weights.shape, len(op.spans)
    if places == 1:
        pieces = [((0, 1), columns) for columns in pieces_of(width, rows, WIDE)]
    else:
        pieces = [(some, (0, width)) for some in _groups_of_places(op)]
    panels = _panels(op.weights, layout.dtype)
    for (place, place_count), (column, column_count) in pieces:
        spans = op.spans[place : place + place_count].reshape(-1, 3).astype(np.int32)
        used = spans[:, 1] > spans[:, 0]
        if not used.any():
            continue
        first = int(spans[used, 0].min())
        spans[:, :2] = np.where(used[:, None], spans[:, :2] - first, 0)
        count = int(spans[:, 1].max())
        layout.scratch_words = max(layout.scratch_words, transforms.scratch_values(count))
        layout.add(
            stage,
            transforms.windowed_product,
            "Dense and convolutional transforms",
            0.2 * count + PRODUCT_NANOSECONDS * place_count * rows * column_count,
            inputs=at(inputs[0] + first),
            input_count=count,
            values=at(layout.reserve((count + 2 * WORD) * layout.dtype.itemsize // WORD_BYTES + 1)),
            places=place_count,
            windows=op.spans.shape[1],
            spans=spans,
            weights=panels[column * rows :],
            weight_rows=rows,
            width=column_count,
            outputs=at(layout.of(op.output) + place * width + column),
            output_stride=width,
        )


def add_deliver(op: Deliver, layout: Layout, stage: int, inputs: list[int]) -> None:
    rows, columns = op.weights.shape
    # Each task scans every input, so it needs several entries per input to be worth having.
    count = int(np.clip(op.weights.nnz // max(16 * columns, PRODUCTS_PER_TASK), 1, MOST_TASKS))
    each = -(-rows // count)
    by_row = op.weights.tocsr()
    for first in range(0, rows, each):
        part = by_row[first : first + each].tocsc()
        layout.add(
            stage,
            transforms.deliver,
            "Sparse transforms",
            0.2 * (columns + part.nnz),
            inputs=at(inputs[0]),
            input_count=columns,
            starts=part.indptr.astype(np.int64),
            targets=part.indices.astype(np.int32),
            weights=part.data.astype(layout.dtype),
            outputs=at(layout.of(op.output) + first),
            output_count=part.shape[0],
        )
