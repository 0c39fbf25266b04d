"""The spiking associative memory benchmark (Human Brain Project D11.4.4, 4.5), for any PyNN backend."""

from isocortex.models.binam.assemblies import CoupledAssemblies
from isocortex.models.binam.backends import Backend
from isocortex.models.binam.cells import Neuron, Task
from isocortex.models.binam.fractional import fractional_spike_count
from isocortex.models.binam.pairs import Pairs
from isocortex.models.binam.scores import Score, benchmark, robustness
from isocortex.models.binam.spiking import SpikingMemory
from isocortex.models.binam.stimulus import Noise
from isocortex.models.binam.tuning import search
from isocortex.models.binam.variants import VARIANTS, Variant

__all__ = [
    "VARIANTS", "Backend", "CoupledAssemblies", "Neuron", "Noise", "Pairs", "Score", "SpikingMemory", "Task", "Variant",
    "benchmark", "fractional_spike_count", "robustness", "search",
]  # fmt: skip
