"""Run PyNN models: `import isocortex.pynn as sim`."""

# ruff: noqa: F401, F403

from types import ModuleType as _Module
from typing import Any as _Any

from pyNN import common, errors, random, space
from pyNN.connectors import (
    AllToAllConnector,
    ArrayConnector,
    CloneConnector,
    CSAConnector,
    DisplacementDependentProbabilityConnector,
    DistanceDependentProbabilityConnector,
    FixedNumberPostConnector,
    FixedNumberPreConnector,
    FixedProbabilityConnector,
    FixedTotalNumberConnector,
    FromListConnector,
    IndexBasedProbabilityConnector,
    OneToOneConnector,
    SmallWorldConnector,
)
from pyNN.network import Network
from pyNN.random import GSLRNG, NumpyRNG, RandomDistribution
from pyNN.space import Space

from isocortex.pynn import simulator
from isocortex.pynn.cell_types import *
from isocortex.pynn.cell_types import NO_COMPARTMENTS as _NO_COMPARTMENTS
from isocortex.pynn.checkpoints import load_checkpoint, save_checkpoint
from isocortex.pynn.connectors import FromFileConnector
from isocortex.pynn.control import *
from isocortex.pynn.convolution import ConvolutionConnector
from isocortex.pynn.electrodes import ACSource, DCSource, NoisyCurrentSource, StepCurrentSource
from isocortex.pynn.own_types import cell_type, synapse_type
from isocortex.pynn.populations import Assembly, Population, PopulationView
from isocortex.pynn.projections import Projection
from isocortex.pynn.simulator import isolated
from isocortex.pynn.sweeps import sweep
from isocortex.pynn.synapse_types import *

# A star import must not replace a script's own `parameters` or `rows` with our modules.
__all__ = ["common", "errors", "random", "simulator", "space"]
__all__ += [name for name, value in list(vars().items()) if name[0] != "_" and not isinstance(value, _Module)]


def __getattr__(name: str) -> _Any:
    """Say why the extras of other backends are missing."""
    reason = ""
    if name in ("morphology", "NaChannel", "KdrChannel", "PassiveLeak"):
        reason = f" {_NO_COMPARTMENTS}"
    elif name.lower().startswith("native"):
        reason = " Another simulator's native models do not run here; see cell_type() and synapse_type()."
    raise AttributeError(f"isocortex.pynn has no {name!r}.{reason}")
