"""Spiking memories, classifiers and predictors."""

from isocortex.reproduce.spiking import cerebellum, column, memory, memory_cells, olfaction, scheduling

EXPERIMENTS = {
    "memory": memory.variants,
    "memory-sizes": memory.sizes,
    "memory-robustness": memory.robustness,
    "memory-assemblies": memory_cells.assemblies,
    "memory-search": memory_cells.search,
    "column": column.column,
    "planted-groups": column.planted,
    "polychrony": column.polychrony,
    "iris": olfaction.iris,
    "five-seven": olfaction.five_seven,
    "mnist": olfaction.mnist,
    "enose": olfaction.enose,
    "receptors": olfaction.receptors,
    "cell": cerebellum.cells(1),
    "three-cells": cerebellum.cells(3),
    "sine-stdp": cerebellum.sine("stdp"),
    "sine-trend": cerebellum.sine("trend"),
    "rul": cerebellum.life,
    "rul-fd001": cerebellum.spiking_life("FD001"),
    "rul-fd002": cerebellum.spiking_life("FD002"),
    "rul-fd004": cerebellum.spiking_life("FD004"),
    "numa": scheduling.near_teacher,
    "numa-skewed": scheduling.skewed,
    "numa-teacher": scheduling.exhaustive,
}
