"""Spiking memories, classifiers and predictors."""

from isocortex.reproduce.spiking import column

EXPERIMENTS: dict = {
    "column": column.column,
    "planted-groups": column.planted,
    "polychrony": column.polychrony,
}
