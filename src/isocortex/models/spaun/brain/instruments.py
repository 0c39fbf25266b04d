"""What an experimenter adds to the network: electrodes, read-outs of its memories, and lesions."""

from collections.abc import Mapping

import nengo
import numpy as np

from isocortex.models.spaun.brain.network import SpaunNetwork
from isocortex.models.spaun.brain.parts import link, total
from isocortex.models.spaun.observations import FRAME, MEMORIES, spike_label
from isocortex.models.spaun.sights import SYMBOLS
from isocortex.models.spaun.vocabulary import similarity_to

NEURONS_PER_ELECTRODE = 4
READOUT_SYNAPSE = 0.015
SILENCING = -1000.0


def add_electrodes(brain: SpaunNetwork, counts: Mapping[str, int]) -> None:
    """Record this many neurons of each area, from populations spread evenly over it."""
    with brain:
        for area, count in counts.items():
            ensembles = brain.areas[area]
            ends = np.cumsum([ensemble.n_neurons for ensemble in ensembles])
            if not (count := min(count, ends[-1])):
                continue
            # Neighbours share an electrode, since each recorded population takes longer to simulate.
            sites = -(-count // NEURONS_PER_ELECTRODE)
            firsts = np.arange(sites) * max(ends[-1], sites * NEURONS_PER_ELECTRODE) // sites
            cells = (firsts[:, None] + np.arange(NEURONS_PER_ELECTRODE)).ravel()[:count]
            owners, spikes = np.searchsorted(ends, cells, "right"), total(size=len(cells))
            for owner, first, number in zip(*np.unique(owners, return_index=True, return_counts=True), strict=True):
                ensemble, place = ensembles[owner], slice(first, first + number)
                link(ensemble.neurons[(cells[place] - ends[owner] + ensemble.n_neurons).tolist()], spikes[place])
            nengo.Probe(spikes, label=spike_label(area))


def add_readouts(brain: SpaunNetwork) -> dict[str, list[str]]:
    """Probes of what the network holds, which nothing in it reads. Gives the names of their columns."""
    situation = brain.situation
    signals = dict(zip(MEMORIES, (brain.memory.current, *brain.memory.lists), strict=True))
    with brain:
        signals |= {
            "position": total((brain.encoding.position.output, similarity_to(brain.vocabulary.positions)), size=10),
            "symbol": brain.vision.symbols,
            "task": situation.task.output,
            "stage": situation.stage.output,
            "rule": brain.selection.chosen,
            "values": brain.reward.values,
        }
        for label, signal in signals.items():
            nengo.Probe(signal, synapse=READOUT_SYNAPSE, sample_every=FRAME, label=label)
    named = {"symbol": SYMBOLS, "task": situation.task.names, "stage": situation.stage.names}
    return {label: list(names) for label, names in named.items()} | {"rule": brain.selection.names}


def add_lesions(brain: SpaunNetwork, shares: Mapping[str, float], rng: np.random.Generator) -> None:
    """Silence a random share of each area's neurons, for good."""
    with brain:
        damage = nengo.Node(SILENCING)
        for area, share in shares.items():
            for ensemble in brain.areas[area]:
                link(damage, ensemble.neurons, 1.0 * (rng.random((ensemble.n_neurons, 1)) < share))
