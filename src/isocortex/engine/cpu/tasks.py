"""The kernel calls for each kind of operation other than neurons, filters and sums."""

import ctypes
import functools
import itertools
from typing import Any

import numpy as np

from isocortex.engine.cpu.layout import CONTROL, WORD_BYTES, Layout, aligned, at
from isocortex.engine.kernels import exchange, products, transforms
from isocortex.engine.kernels.active import WIDE, WORD
from isocortex.engine.native.lanes import WIDTH
from isocortex.engine.passes.matrices import Deliver
from isocortex.engine.plan import MatrixVector, Noise, Op, Outer, Product, Windowed

# Work is cut into tasks of about this many multiplications, but into no more than MOST_TASKS.
PRODUCTS_PER_TASK = 32_768
MOST_TASKS = 32
PRODUCT_NANOSECONDS = 0.04
PYTHON_NANOSECONDS = 1500


def _pieces(count: int, products_each: int, multiple: int = 1) -> list[tuple[int, int]]:
    """Cut `count` items into (first, how many)."""
    each = max(PRODUCTS_PER_TASK // max(products_each, 1), count // MOST_TASKS, 1)
    each += -each % multiple
    return [(first, min(each, count - first)) for first in range(0, count, each)]


@functools.singledispatch
def add_tasks(op: Op, layout: Layout, stage: int, inputs: list[int]) -> None:
    """`inputs` are the positions of what the operation reads."""
    raise NotImplementedError(f"No kernel runs {type(op).__name__}.")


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
    return _pieces(len(op.spans), op.weights.size // 8, -(-len(op.spans) // most))


@add_tasks.register
def _windowed(op: Windowed, layout: Layout, stage: int, inputs: list[int]) -> None:
    (rows, width), places = op.weights.shape, len(op.spans)
    if places == 1:
        pieces = [((0, 1), columns) for columns in _pieces(width, rows, WIDE)]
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


@add_tasks.register
def _deliver(op: Deliver, layout: Layout, stage: int, inputs: list[int]) -> None:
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


@add_tasks.register
def _product(op: Product, layout: Layout, stage: int, inputs: list[int]) -> None:
    for first, count in _pieces(op.output.size, 2, WIDTH):
        left, right, out = (at(position + first) for position in (*inputs, layout.of(op.output)))
        arguments = {"left": left, "right": right, "divide": int(op.divide), "out": out, "count": count}
        layout.add(stage, products.elementwise, "Learning", 10 + 0.15 * count, **arguments)


@add_tasks.register
def _matrix_vector(op: MatrixVector, layout: Layout, stage: int, inputs: list[int]) -> None:
    columns = op.vector.size
    for first, rows in _pieces(op.output.size, 4 * columns):
        layout.add(
            stage,
            products.matrix_vector,
            "Learning",
            10 + 2 * PRODUCT_NANOSECONDS * rows * columns,
            matrix=at(inputs[0] + first * columns),
            vector=at(inputs[1]),
            out=at(layout.of(op.output) + first),
            rows=rows,
            columns=columns,
        )


@add_tasks.register
def _outer(op: Outer, layout: Layout, stage: int, inputs: list[int]) -> None:
    columns, target = op.right.size, layout.of(op.output)
    for first, rows in _pieces(op.left.size, 4 * columns):
        layout.add(
            stage,
            products.outer,
            "Learning",
            10 + 3 * PRODUCT_NANOSECONDS * rows * columns,
            target=at(target + first * columns),
            source=at((target if op.source is None else inputs[3]) + first * columns),
            in_place=int(op.source is None),
            keep=at(inputs[0] + first),
            left=at(inputs[1] + first),
            right=at(inputs[2]),
            rows=rows,
            columns=columns,
        )


@add_tasks.register
def _noise(op: Noise, layout: Layout, stage: int, inputs: list[int]) -> None:
    for first, count in _pieces(op.output.size, 16, WIDTH):
        layout.add(
            stage,
            exchange.noise,
            "Inputs",
            15 + 0.6 * count,
            layout.neuron_dtype,
            control=CONTROL,
            streams=np.array([np.full(WIDTH, op.stream), first + np.arange(WIDTH)], np.uint32),
            gaussian=int(op.gaussian),
            hold=op.hold,
            offset=op.offset,
            scale=op.scale,
            out=at(layout.of(op.output) + first),
            count=count,
        )


def function_address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@functools.cache
def python_api() -> np.ndarray:
    return np.array([function_address(getattr(ctypes.pythonapi, name)) for name in exchange.PYTHON_API], np.int64)
