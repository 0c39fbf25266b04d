"""The functional column of the Air Force Research Laboratory's report, section 4.1.4."""

from typing import NamedTuple

import numpy as np

from isocortex.checks import whole
from isocortex.models.column.circuit import BURSTING, CHATTERING, FAST, REGULAR, Circuit

TIMESTEP = 0.5
POPULATIONS = {
    "II": {"pyramidal": 11, "stellate": 3, "basket": 1, "chandelier": 1, "bouquet": 2},
    "III": {"pyramidal": 22, "basket": 3, "chandelier": 2},
    "IVA": {"pyramidal": 3, "stellate": 5, "basket": 2},
    "IVB": {"pyramidal": 7, "stellate": 5, "basket": 3},
    "IVCa": {"pyramidal": 4, "stellate": 9, "basket": 3},
    "IVCb": {"pyramidal": 4, "stellate": 14, "basket": 4},
    "V": {"pyramidal": 14, "basket": 3},
}
LAYERS = np.array([layer for layer, kinds in POPULATIONS.items() for count in kinds.values() for _ in range(count)])
KINDS = np.array([kind for kinds in POPULATIONS.values() for kind, count in kinds.items() for _ in range(count)])
MINICOLUMN = len(KINDS)
EXCITATORY, INHIBITORY = ("pyramidal", "stellate"), ("basket", "chandelier", "bouquet")
ALL, PYRAMIDAL, ONE_OR_TWO = EXCITATORY + INHIBITORY, ("pyramidal",), -1.0
# In mV. Chandelier and double bouquet cells end on the soma, and are far stronger.
WEIGHTS = {"pyramidal": 4.0, "stellate": 4.0, "basket": -4.0, "chandelier": -15.0, "bouquet": -15.0}
STRONGEST = 6.0
CHATTERING_IN_III = 2
# A plume's radius in minicolumns, and the chance of a synapse on each cell of its own layer next door.
PLUMES = {"pyramidal": (4, 0.05), "stellate": (1.5, 0.05), "basket": (2, 0.25)}
THALAMIC_CELL = 0.016, 0.2, -65, 8
# These currents make it fire at about 5 Hz. Each driver reaches a few stellate cells of a minicolumn.
THALAMIC_CURRENTS, THALAMIC_LAYERS, DRIVEN, THALAMIC_WEIGHT = (3.8, 3.85), ("IVCa", "IVCb"), 7, 30.0
# Sources, targets and delays.
type Synapses = tuple[np.ndarray, np.ndarray, np.ndarray]


class Rule(NamedTuple):
    """Cells of these kinds in one layer reach those in others of their minicolumn, each with its chance."""

    name: str
    layer: str
    sources: tuple[str, ...]
    chances: dict[str, float]
    targets: tuple[str, ...] = ALL


RULES = (
    Rule("1A", "II", ("bouquet",), {"III": 0.8} | dict.fromkeys(("IVA", "IVB", "IVCa", "IVCb", "V"), 0.3)),
    Rule("1B", "II", ("stellate",), {"II": 1.0}),
    Rule("1C", "II", ("basket", "chandelier"), {"II": ONE_OR_TWO}, EXCITATORY),
    Rule("2A", "III", PYRAMIDAL, {"II": 0.3, "III": 0.8}),
    Rule("2B", "III", INHIBITORY, {"III": ONE_OR_TWO}, PYRAMIDAL),
    Rule("3A", "IVA", EXCITATORY, {"IVA": 0.7}),
    Rule("3B", "IVA", INHIBITORY, {"IVA": 0.4}),
    Rule("3C", "IVA", ALL, {"III": 0.25}),
    Rule("4A, 4B", "IVB", ALL, {"III": 0.25, "IVB": 0.6}),
    Rule("5A", "IVCa", EXCITATORY, {"IVB": 0.8}),
    Rule("5B", "IVCa", PYRAMIDAL, {"III": 0.4, "II": 0.25}),
    Rule("5C", "IVCa", ALL, {"IVCa": 0.8}),
    Rule("6A", "IVCb", EXCITATORY, {"IVB": 0.8}, PYRAMIDAL),
    Rule("6B", "IVCb", PYRAMIDAL, {"III": 0.4}),
    Rule("6C", "IVCb", INHIBITORY, {"IVCb": 0.1}),
    Rule("7A", "V", PYRAMIDAL, {"IVA": 0.2, "IVCa": 0.2, "IVCb": 0.2, "III": 0.6, "II": 0.2}),
    # The report says that every layer is recurrent, but gives no rule for these.
    Rule("ours", "II", PYRAMIDAL, {"II": 0.3}),
    Rule("ours", "IVCb", EXCITATORY, {"IVCb": 0.5}),
    Rule("ours", "V", ALL, {"V": 0.3}),
    # Under its rules nothing would excite layer V.
    Rule("ours", "III", PYRAMIDAL, {"V": 0.3}),
)


def column_circuit(side: int = 8, seed: int = 0) -> Circuit:
    """A square of minicolumns, row by row, each with the cells of LAYERS and KINDS; then the two thalamic drivers."""
    count, rng = whole("side", side, 1, 64) ** 2, np.random.default_rng(whole("seed", seed, 0))
    parts = [*_within(count, rng), *_lateral(side, rng)]
    pre, post, delay = (np.concatenate(each) for each in zip(*parts, strict=True))
    weight = np.array([WEIGHTS[kind] for kind in KINDS])[pre % MINICOLUMN]
    driven = [_some(count, _cells(layer, ("stellate",)), DRIVEN, rng).ravel() for layer in THALAMIC_LAYERS]
    drivers = np.repeat(count * MINICOLUMN + np.arange(2), count * DRIVEN)
    cells = np.where(np.isin(KINDS, INHIBITORY)[:, None], FAST, REGULAR)
    cells[_cells("V", PYRAMIDAL)], cells[_cells("III", PYRAMIDAL)[:CHATTERING_IN_III]] = BURSTING, CHATTERING
    return Circuit(
        np.append(pre, drivers),
        np.append(post, driven),
        np.pad(weight, (0, len(drivers)), constant_values=THALAMIC_WEIGHT),
        np.pad(delay, (0, len(drivers)), constant_values=1),
        cells=np.vstack([np.tile(cells, (count, 1)), THALAMIC_CELL, THALAMIC_CELL]),
        plastic=np.pad(weight > 0, (0, len(drivers))),
        current=np.append(np.zeros(count * MINICOLUMN), THALAMIC_CURRENTS),
        timestep=TIMESTEP,
        strongest=STRONGEST,
    )


def _cells(layer: str, kinds: tuple[str, ...]) -> np.ndarray:
    return np.flatnonzero(np.isin(KINDS, kinds) & (layer == LAYERS))


def _some(count: int, cells: np.ndarray, each: int, rng: np.random.Generator) -> np.ndarray:
    """So many of these cells in each minicolumn."""
    return MINICOLUMN * np.arange(count)[:, None] + rng.permuted(np.tile(cells, (count, 1)), axis=1)[:, :each]


def _within(count: int, rng: np.random.Generator) -> list[Synapses]:
    parts = []
    for rule in RULES:
        for layer, chance in rule.chances.items():
            sources, targets = _cells(rule.layer, rule.sources), _cells(layer, rule.targets)
            draws = rng.random((count, len(sources), len(targets)))
            if chance == ONE_OR_TWO:
                joined = draws.argsort(axis=2) < rng.integers(1, 3, (count, len(sources), 1))
            else:
                joined = (draws < chance) & (sources[:, None] != targets)
            own, source, target = np.nonzero(joined)
            parts.append((MINICOLUMN * own + sources[source], MINICOLUMN * own + targets[target], np.ones(len(own))))
    return parts


def _lateral(side: int, rng: np.random.Generator) -> list[Synapses]:
    """The chance falls as one over the distance. The delay is that distance in minicolumns, as ms."""
    parts, places = [], np.indices((side, side)).reshape(2, -1).T
    for kind, (radius, chance) in PLUMES.items():
        sources, targets = np.nonzero(np.isin(KINDS, kind)[:, None] & (LAYERS[:, None] == LAYERS))
        for step in np.argwhere(np.ones((2 * int(radius) + 1,) * 2)) - int(radius):
            if 0 < (distance := np.hypot(*step)) <= radius:
                homes = np.flatnonzero(((places + step >= 0) & (places + step < side)).all(axis=1))
                home, pair = np.nonzero(rng.random((len(homes), len(sources))) < chance / distance)
                first, reached = MINICOLUMN * homes[home], MINICOLUMN * (homes[home] + step @ [side, 1])
                parts.append((first + sources[pair], reached + targets[pair], np.full(len(pair), distance)))
    return parts
