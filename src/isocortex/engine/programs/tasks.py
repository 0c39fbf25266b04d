"""The kernel calls for each kind of operation that is the same on every device."""

import ctypes
import functools
import sys
from typing import Any

import numpy as np

from isocortex.engine.kernels import exchange, products
from isocortex.engine.native.lanes import WIDTH
from isocortex.engine.plan import MatrixVector, Noise, Op, Outer, Product
from isocortex.engine.programs.layout import CONTROL, Layout, at

# Work is cut into tasks of about this many multiplications, but into no more than MOST_TASKS.
PRODUCTS_PER_TASK = 32_768
MOST_TASKS = 32
PRODUCT_NANOSECONDS = 0.04
PYTHON_NANOSECONDS = 1500


def pieces_of(count: int, products_each: int, multiple: int = 1) -> list[tuple[int, int]]:
    """Cut `count` items into (first, how many)."""
    each = max(PRODUCTS_PER_TASK // max(products_each, 1), count // MOST_TASKS, 1)
    each += -each % multiple
    return [(first, min(each, count - first)) for first in range(0, count, each)]


@functools.singledispatch
def add_tasks(op: Op, layout: Layout, stage: int, inputs: list[int]) -> None:
    """`inputs` are the positions of what the operation reads."""
    raise NotImplementedError(f"No kernel runs {type(op).__name__}.")


@add_tasks.register
def _product(op: Product, layout: Layout, stage: int, inputs: list[int]) -> None:
    for first, count in pieces_of(op.output.size, 2, WIDTH):
        left, right, out = (at(position + first) for position in (*inputs, layout.of(op.output)))
        arguments = {"left": left, "right": right, "divide": int(op.divide), "out": out, "count": count}
        layout.add(stage, products.elementwise, "Learning", 10 + 0.15 * count, **arguments)


@add_tasks.register
def _matrix_vector(op: MatrixVector, layout: Layout, stage: int, inputs: list[int]) -> None:
    columns = op.vector.size
    for first, rows in pieces_of(op.output.size, 4 * columns):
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
    for first, rows in pieces_of(op.left.size, 4 * columns):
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
    for first, count in pieces_of(op.output.size, 16, WIDTH):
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
def waiting_functions() -> tuple[int, int, int]:
    """How a waiting thread yields and sleeps on this platform, and the argument for a short sleep."""
    if sys.platform == "win32":
        yielding, sleeping, short = ctypes.windll.kernel32.SwitchToThread, ctypes.windll.kernel32.Sleep, 1
    else:
        yielding, sleeping, short = ctypes.CDLL(None).sched_yield, ctypes.CDLL(None).usleep, 50
    return function_address(yielding), function_address(sleeping), short


@functools.cache
def python_api() -> np.ndarray:
    return np.array([function_address(getattr(ctypes.pythonapi, name)) for name in exchange.PYTHON_API], np.int64)
