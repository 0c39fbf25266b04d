"""Spiking memories, classifiers and predictors."""

from isocortex.reproduce.spiking import column, memory, memory_cells

EXPERIMENTS = {
    "memory": memory.variants,
    "memory-sizes": memory.sizes,
    "memory-robustness": memory.robustness,
    "memory-assemblies": memory_cells.assemblies,
    "memory-search": memory_cells.search,
    "column": column.column,
    "planted-groups": column.planted,
    "polychrony": column.polychrony,
}
