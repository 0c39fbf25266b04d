"""A Willshaw memory of spiking neurons."""

import dataclasses
import os
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from isocortex.errors import OptionError
from isocortex.files.archive import opened, write_archive
from isocortex.memory import require_memory
from isocortex.models.binam import tuning
from isocortex.models.binam.backends import Backend
from isocortex.models.binam.cells import CELL_TYPES, RECURRENT_SHARE, Neuron, Task
from isocortex.models.binam.network import Activity, Circuit
from isocortex.models.binam.pairs import Pairs, bit_rows
from isocortex.models.binam.stimulus import Noise, encode
from isocortex.models.binam.variants import Variant

KIND, VERSION = "spiking memory", 1
DELAY = 1.0
# The clearing inhibition lasts this share of the window, and shrinks the potential by this power of e.
CLEARING_TIME, CLEARING_DEPTH = 0.03, 20.0
NEURONS = "designed", "published", "lif", "adex"


class Recall(NamedTuple):
    """For each cue: its bits, the ms from its first spike to the answer's last (NaN with none), and synaptic events.

    `seconds` holds the backend's wall time for building, running and reading.
    """

    bits: np.ndarray
    times: np.ndarray
    events: np.ndarray
    synapses: int
    seconds: np.ndarray


class SpikingMemory:
    """`neuron` is a `Neuron`, "designed", "published", or "lif" or "adex" for the result of a search.

    `task` takes the `jitter` that the neuron is tuned for, and `answer`, `window` and `timestep`.
    """

    def __init__(
        self, pairs: Pairs, variant: Variant | None = None, neuron: Neuron | str = "designed", **task: Any
    ) -> None:
        self.pairs, self.variant = pairs, variant or Variant()
        self.task = Task(pairs.key_ones, self.variant, **task)
        if isinstance(neuron, Neuron):
            self.neuron = neuron
        elif neuron in CELL_TYPES:
            self.neuron = tuning.search(self.task, neuron)
        elif neuron in NEURONS:
            self.neuron = (tuning.designed if neuron == "designed" else tuning.published)(self.task)
        else:
            raise OptionError(f"There is no neuron {neuron!r}. There are {', '.join(NEURONS)}.")

    def recall(self, cues: Any, noise: Noise | None = None, backend: Backend | None = None, seed: int = 0) -> Recall:
        """An output is on if it is linked to all of a cue's ones. The default noise is the task's jitter."""
        rng, (cues, spare) = np.random.default_rng(seed), self._filled(bit_rows("cues", cues))
        circuit = self._circuit(cues, spare, noise or Noise(self.task.jitter), rng)
        return self._read(circuit, (backend or Backend()).simulate(circuit), len(cues))

    def save(self, path: str | os.PathLike[str]) -> None:
        pairs, arrays = self.pairs, dict[str, np.ndarray]()
        for side, rows in (("keys", pairs.keys), ("values", pairs.values)):
            arrays |= {f"{side}/places": rows.indices, f"{side}/starts": rows.indptr}
        header = {"sizes": [pairs.inputs, pairs.outputs], "names": [pairs.key_names, pairs.value_names]}
        parts = {"task": dataclasses.asdict(self.task), "neuron": dataclasses.asdict(self.neuron)}
        write_archive(path, KIND, VERSION, header | parts, arrays)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        with opened(path, KIND, VERSION) as (header, arrays):
            sides, task = [], header["task"]
            for side, size in zip(("keys", "values"), header["sizes"], strict=True):
                places, starts = arrays[f"{side}/places"], arrays[f"{side}/starts"]
                sides.append(sparse.csr_array((np.ones(len(places), bool), places, starts), (len(starts) - 1, size)))
                sides[-1].check_format()
            del task["ones"]
            return cls(
                Pairs(*sides, *header["names"]), Variant(**task.pop("variant")), Neuron(**header["neuron"]), **task
            )

    def _filled(self, cues: sparse.csr_array) -> tuple[np.ndarray, int]:
        """The threshold is fixed, so spare inputs, which reach every output, make up for a cue of fewer ones."""
        ones, most = np.diff(cues.indptr), self.task.ones
        if cues.shape[1] != self.pairs.inputs:
            raise OptionError(f"The cues have {cues.shape[1]:,} bits, but the keys have {self.pairs.inputs:,}.")
        if ones.max() > most:
            raise OptionError(f"Cue {ones.argmax() + 1:,} has {ones.max():,} ones, but no key has over {most}.")
        require_memory(3 * len(ones) * self.pairs.inputs + 20 * len(ones) * self.pairs.outputs, "So many recalls")
        lacking = np.where(ones > 0, most - ones, 0)
        return np.hstack([cues.toarray(), np.arange(lacking.max()) < lacking[:, None]]), int(lacking.max())

    def _circuit(self, cues: np.ndarray, spare: int, noise: Noise, rng: np.random.Generator) -> Circuit:
        task, pairs, variant = self.task, self.pairs, self.variant
        size, parameters = pairs.outputs * variant.population, dict[str, Any](self.neuron.parameters)
        matrices = [pairs.coincidences, *([pairs.partners] if variant.feedback else [])]
        graded = variant.analogue or noise.mismatch > 0
        needs = sum((2 + 4 * graded) * each.size + (9 + 8 * graded) * np.count_nonzero(each) for each in matrices)
        require_memory(int(needs) * variant.population**2, f"A network of {size:,} neurons")
        # The input is drawn first, so that it is the same for any mismatch.
        spikes = encode(cues, variant, noise, task.window, task.timestep, rng)
        counts = np.pad(pairs.coincidences, [(0, spare), (0, 0)], constant_values=255) if spare else pairs.coincidences
        forward = self._synapses(counts, self.neuron.weight, noise.mismatch, rng)
        recurrent: tuple[Any, Any] = None, None
        if variant.feedback:
            recurrent = self._synapses(pairs.partners, self._recurrent_weight(), noise.mismatch, rng)
            np.fill_diagonal(recurrent[0], False)
            parameters |= {"e_rev_I": parameters["v_rest"], "tau_syn_I": CLEARING_TIME * task.window}
        clearing = CLEARING_DEPTH * parameters["cm"] / (CLEARING_TIME * task.window)
        if noise.mismatch:
            for name in ("cm", "tau_m", "tau_syn_E"):
                parameters[name] = parameters[name] * _scatter(noise.mismatch, size, rng).astype(float)
            heights = (parameters["v_thresh"] - parameters["v_rest"]) * (_scatter(noise.mismatch, size, rng) - 1.0)
            for name in parameters.keys() & {"v_thresh", "v_reset", "v_spike"}:
                parameters[name] = parameters[name] + heights.astype(float)
        timing = task.timestep, round(DELAY / task.timestep) * task.timestep, task.window, len(cues) * task.window
        return Circuit(CELL_TYPES[self.neuron.cell], parameters, *forward, *recurrent, clearing, *spikes, *timing)

    def _synapses(
        self, counts: np.ndarray, weight: float, mismatch: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, Any]:
        """Each pair takes an analogue weight the same share of its remaining way to the full one."""
        if (cells := self.variant.population) > 1:
            counts = counts.repeat(cells, axis=1).repeat(cells, axis=0)
        weights: Any = weight
        if self.variant.analogue:
            weights = (weight * (1 - (1 - self.task.weakest) ** np.arange(256))).astype(np.float32)[counts]
        if mismatch:
            scatter = _scatter(mismatch, counts.shape, rng)
            weights = np.multiply(scatter, weights, out=scatter)
        return counts > 0, weights

    def _recurrent_weight(self) -> float:
        """Shared among as many outputs as the fuller recalls have, false ones included."""
        pairs, task = self.pairs, self.task
        sample = pairs.keys[:: 1 + pairs.count // 256].toarray()
        active = max(np.quantile(pairs.reference.recall(sample).sum(axis=1), 0.9), 1)
        return float(RECURRENT_SHARE * task.margin * self.neuron.weight * self.variant.burst / (task.answer * active))

    def _read(self, circuit: Circuit, activity: Activity, count: int) -> Recall:
        """A bit is on if its neurons give at least half the spikes of an answer."""
        task, outputs, population = self.task, self.pairs.outputs, self.variant.population
        sent = circuit.steps * task.timestep
        asked, answered, cleared = (
            np.minimum((times - task.timestep / 2) // task.window, count - 1).astype(np.int64)
            for times in (sent, activity.times, activity.interneuron_times)
        )
        spikes = np.bincount(answered * outputs + activity.cells // population, minlength=count * outputs)
        first, last = np.full((2, count), np.nan)
        np.fmin.at(first, asked, sent)
        np.fmax.at(last, answered, activity.times)
        # Every spike costs one event at each of its targets.
        senders = [(asked, circuit.sources, np.count_nonzero(circuit.links, axis=1) + self.variant.feedback)]
        if circuit.recurrent_links is not None:
            senders.append((answered, activity.cells, np.count_nonzero(circuit.recurrent_links, axis=1) + 1))
            senders.append((cleared, np.zeros_like(cleared), np.array([outputs * population])))
        events = np.sum([np.bincount(cue, targets[cells], count) for cue, cells, targets in senders], axis=0)
        bits, synapses = 2 * spikes >= task.answer * population, sum(int(each[2].sum()) for each in senders)
        return Recall(bits.reshape(count, outputs), last - first, events, synapses, activity.seconds)


def _scatter(deviation: float, shape: Any, rng: np.random.Generator) -> np.ndarray:
    """Log-normal factors with a mean of 1."""
    factors, width = rng.standard_normal(shape, np.float32), float(np.sqrt(np.log1p(deviation**2)))
    factors -= width / 2
    factors *= width
    return np.exp(factors, out=factors)
