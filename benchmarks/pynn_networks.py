"""Six standard spiking networks, each described once, and `build`, which makes any of them in plain PyNN.

Names and units are PyNN's: ms, mV, nA, nF, µS and Hz. The peers' native scripts read the same descriptions.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

DT = 0.1
SEED = 1


@dataclass(frozen=True)
class Group:
    name: str
    size: int
    v: tuple[str, float, float]  # ("uniform", low, high) or ("normal", mean, standard deviation)
    i_offset: float = 0.0
    drive_rate: float = 0.0  # of each cell's own Poisson source


@dataclass(frozen=True)
class Pathway:
    source: Group
    target: Group | None  # None is every group
    receptor: str
    rule: str  # "probability", "indegree" or "total"
    amount: float
    weight: float
    delay: float
    plastic: bool = False
    # Standard deviations, relative to the mean.
    weight_spread: float = 0.0
    delay_spread: float = 0.0


@dataclass(frozen=True)
class Model:
    cell_type: str
    cell: dict[str, float]
    groups: list[Group]
    pathways: list[Pathway] = field(repr=False)
    drive_weight: float = 0.0
    drive_delay: float = 1.5

    @property
    def size(self):
        return sum(group.size for group in self.groups)

    @property
    def min_delay(self):
        return min((DT if pathway.delay_spread else pathway.delay for pathway in self.pathways), default=DT)


# Vogels and Abbott (2005), as benchmarks 1 to 3 of Brette et al. (2007).

SYNAPTIC_DECAY = {"tau_syn_E": 5.0, "tau_syn_I": 10.0}
REVERSAL = {"e_rev_E": 0.0, "e_rev_I": -80.0}
LEAKY_CELL = {"cm": 0.2, "tau_m": 20.0, "v_thresh": -50.0, "v_reset": -60.0, "tau_refrac": 5.0} | SYNAPTIC_DECAY
G_EXCITATORY, G_INHIBITORY = 0.006, 0.067
# The rule is multiplicative, so weights settle near half of w_max, where they start, and rates stay level.
STDP_TIMING = {"tau_plus": 20.0, "tau_minus": 20.0, "A_plus": 0.01, "A_minus": 0.0105}
STDP_W_MAX = 2 * G_EXCITATORY


def vogels_abbott(cell_type, cell, weights, v=("uniform", -60.0, -50.0), i_offset=0.0):
    groups = [Group("excitatory", 3200, v, i_offset), Group("inhibitory", 800, v, i_offset)]
    pathways = [
        Pathway(group, None, group.name, "probability", 0.02, weight, DT)
        for group, weight in zip(groups, weights, strict=True)
    ]
    return Model(cell_type, cell, groups, pathways)


def cuba():
    return vogels_abbott("IF_curr_exp", LEAKY_CELL | {"v_rest": -49.0}, (0.0162, -0.09))


def coba():
    # With a first kick alone the activity can die out, which would leave a simulator nothing to do.
    cell = LEAKY_CELL | REVERSAL | {"v_rest": -60.0}
    return vogels_abbott("IF_cond_exp", cell, (G_EXCITATORY, G_INHIBITORY), i_offset=0.2)


def coba_hh():
    cell = {"cm": 0.2, "gbar_Na": 20.0, "gbar_K": 6.0, "g_leak": 0.01, "v_offset": -63.0}
    cell |= {"e_rev_Na": 50.0, "e_rev_K": -90.0, "e_rev_leak": -60.0} | REVERSAL | SYNAPTIC_DECAY
    return vogels_abbott("HH_cond_exp", cell, (G_EXCITATORY, G_INHIBITORY), v=("normal", -65.0, 5.0))


def coba_stdp():
    model = coba()
    excitatory, inhibitory = model.pathways
    return replace(model, pathways=[replace(excitatory, plastic=True), inhibitory])


def brunel(g=5.0, eta=2.0):
    """Model A of Brunel (2000), in its asynchronous irregular state."""
    cell = {"cm": 1.0, "tau_m": 20.0, "v_rest": 0.0, "v_thresh": 20.0, "v_reset": 10.0, "tau_refrac": 2.0}
    weight, delay, v = 0.1, 1.5, ("uniform", 0.0, 20.0)
    rate = eta * 1000 * cell["v_thresh"] / (weight * cell["tau_m"])
    groups = [Group("excitatory", 10_000, v, drive_rate=rate), Group("inhibitory", 2500, v, drive_rate=rate)]
    pathways = [
        Pathway(group, None, group.name, "indegree", group.size // 10, factor * weight, delay)
        for group, factor in zip(groups, (1, -g), strict=True)
    ]
    return Model("IF_curr_delta", cell, groups, pathways, drive_weight=weight)


# Potjans and Diesmann (2014). Initial voltages and rates are those published with NEST's version of the model.

LAYERS = "L2/3e", "L2/3i", "L4e", "L4i", "L5e", "L5i", "L6e", "L6i"
LAYER_SIZES = np.array([20683, 5834, 21915, 5479, 4850, 1065, 14395, 2948])
LAYER_RATES = np.array([0.903, 2.965, 4.414, 5.876, 7.569, 8.633, 1.105, 7.829])
LAYER_V_MEAN = -68.28, -63.16, -63.33, -63.45, -63.11, -61.66, -66.72, -61.43
LAYER_V_SD = 5.36, 4.57, 4.74, 4.94, 4.94, 4.55, 5.46, 4.48
EXTERNAL_INDEGREES = np.array([1600, 1500, 2100, 1900, 2000, 1900, 2900, 2100])
EXTERNAL_RATE = 8.0
# Rows are targets and columns are sources.
CONNECTION_PROBABILITIES = np.array(
    [
        [0.1009, 0.1689, 0.0437, 0.0818, 0.0323, 0.0, 0.0076, 0.0],
        [0.1346, 0.1371, 0.0316, 0.0515, 0.0755, 0.0, 0.0042, 0.0],
        [0.0077, 0.0059, 0.0497, 0.1350, 0.0067, 0.0003, 0.0453, 0.0],
        [0.0691, 0.0029, 0.0794, 0.1597, 0.0033, 0.0, 0.1057, 0.0],
        [0.1004, 0.0622, 0.0505, 0.0057, 0.0831, 0.3726, 0.0204, 0.0],
        [0.0548, 0.0269, 0.0257, 0.0022, 0.0600, 0.3158, 0.0086, 0.0],
        [0.0156, 0.0066, 0.0211, 0.0166, 0.0572, 0.0197, 0.0396, 0.2252],
        [0.0364, 0.0010, 0.0034, 0.0005, 0.0277, 0.0080, 0.0658, 0.1443],
    ]
)
CORTICAL_CELL = {"cm": 0.25, "tau_m": 10.0, "tau_syn_E": 0.5, "tau_syn_I": 0.5, "tau_refrac": 2.0}
CORTICAL_CELL |= {"v_rest": -65.0, "v_reset": -65.0, "v_thresh": -50.0}
CORTICAL_WEIGHT = 0.08781  # gives a postsynaptic potential of 0.15 mV
CORTICAL_SYNAPSES = ("excitatory", 1.5), ("inhibitory", 0.75)  # receptor and mean delay


def microcircuit(scale=0.1):
    """`scale` shrinks both sizes and in-degrees: 0.1 has 7,717 cells and 3 million synapses, 1 is the full model."""
    totals = np.log1p(-CONNECTION_PROBABILITIES) / np.log1p(-1 / np.outer(LAYER_SIZES, LAYER_SIZES))
    weights = CORTICAL_WEIGHT * np.tile([1.0, -4.0], (8, 4))
    weights[LAYERS.index("L2/3e"), LAYERS.index("L4e")] *= 2
    # Stronger synapses keep the input's variance, and a steady current restores its mean (van Albada et al. 2015).
    gain = 1 / math.sqrt(scale)
    inflow = (weights * totals) @ LAYER_RATES / LAYER_SIZES + CORTICAL_WEIGHT * EXTERNAL_INDEGREES * EXTERNAL_RATE
    currents = (1 - math.sqrt(scale)) * inflow * CORTICAL_CELL["tau_syn_E"] / 1000
    groups = [
        Group(
            name,
            round(LAYER_SIZES[k] * scale),
            ("normal", LAYER_V_MEAN[k], LAYER_V_SD[k]),
            float(currents[k]),
            float(EXTERNAL_INDEGREES[k] * scale * EXTERNAL_RATE),
        )
        for k, name in enumerate(LAYERS)
    ]
    pathways = []
    for (post, pre), total in np.ndenumerate(totals):
        if count := round(total * scale**2):
            receptor, delay = CORTICAL_SYNAPSES[pre % 2]
            weight = float(gain * weights[post, pre])
            mean = Pathway(groups[pre], groups[post], receptor, "total", count, weight, delay)
            pathways.append(replace(mean, weight_spread=0.1, delay_spread=0.5))
    return Model("IF_curr_exp", CORTICAL_CELL, groups, pathways, drive_weight=gain * CORTICAL_WEIGHT)


MODELS = {model.__name__: model for model in (cuba, coba, coba_hh, brunel, coba_stdp, microcircuit)}


def build(sim, model, **options):
    """Set up the PyNN backend `sim` with `options`, make `model` on it, and return its recorded populations."""
    sim.setup(timestep=DT, min_delay=model.min_delay, **options)
    rng = sim.NumpyRNG(seed=SEED)
    cell_type = getattr(sim, model.cell_type)
    populations = {}
    for group in model.groups:
        cells = sim.Population(group.size, cell_type(i_offset=group.i_offset, **model.cell), label=group.name)
        cells.initialize(v=sim.RandomDistribution(group.v[0], group.v[1:], rng=rng))
        cells.record("spikes")
        populations[group] = cells
        if group.drive_rate:
            drive = sim.Population(group.size, sim.SpikeSourcePoisson(rate=group.drive_rate))
            synapse = sim.StaticSynapse(weight=model.drive_weight, delay=model.drive_delay)
            sim.Projection(drive, cells, sim.OneToOneConnector(), synapse, receptor_type="excitatory")

    connectors = {
        "probability": sim.FixedProbabilityConnector,
        "indegree": sim.FixedNumberPreConnector,
        "total": sim.FixedTotalNumberConnector,
    }
    for pathway in model.pathways:
        for target in [pathway.target] if pathway.target else model.groups:
            connector = connectors[pathway.rule](pathway.amount, rng=rng)
            ends = populations[pathway.source], populations[target]
            sim.Projection(*ends, connector, synapse_type(sim, pathway, rng), receptor_type=pathway.receptor)
    return list(populations.values())


def synapse_type(sim, pathway, rng):
    def clipped(mean, spread, low, high):
        if not spread:
            return mean
        return sim.RandomDistribution("normal_clipped", mu=mean, sigma=abs(mean) * spread, low=low, high=high, rng=rng)

    weight = clipped(pathway.weight, pathway.weight_spread, *weight_range(pathway))
    delay = clipped(pathway.delay, pathway.delay_spread, DT, math.inf)
    if not pathway.plastic:
        return sim.StaticSynapse(weight=weight, delay=delay)
    return sim.STDPMechanism(
        timing_dependence=sim.SpikePairRule(**STDP_TIMING),
        weight_dependence=sim.MultiplicativeWeightDependence(w_min=0.0, w_max=STDP_W_MAX),
        weight=weight,
        delay=delay,
    )


def weight_range(pathway):
    return (0.0, math.inf) if pathway.weight > 0 else (-math.inf, 0.0)
