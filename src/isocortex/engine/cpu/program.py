"""A program for the cores of one machine."""

import functools

import numpy as np

from isocortex.engine.cpu.machine import CpuMachine
from isocortex.engine.cpu.runs import add_sums
from isocortex.engine.cpu.tiles import group_populations
from isocortex.engine.cpu.transforms import add_deliver, add_windowed
from isocortex.engine.programs.layout import At
from isocortex.engine.programs.program import Kernels, Program


class CpuProgram(Program):
    kernels = Kernels(False, group_populations, add_sums, add_windowed, add_deliver)

    def machine(self, threads: int) -> CpuMachine:
        return CpuMachine(self, *self._arguments, threads)

    @functools.cached_property
    def _arguments(self) -> tuple[np.ndarray, np.ndarray]:
        """One array of all argument blocks, and a mask of the words that point into the workspace."""
        words = [word for stage in self.stages for task in stage for word in task.words]
        arguments = np.array([w.ctypes.data if type(w) is np.ndarray else w for w in words], np.int64)
        return arguments, np.array([type(word) is At for word in words], bool)
