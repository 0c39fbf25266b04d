"""Run PyNN models: `import isocortex.pynn as sim`."""

# ruff: noqa: F401, F403

from pyNN import errors, random, space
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
from isocortex.pynn.checkpoints import load_checkpoint, save_checkpoint
from isocortex.pynn.connectors import FromFileConnector
from isocortex.pynn.control import *
from isocortex.pynn.convolution import ConvolutionConnector
from isocortex.pynn.electrodes import ACSource, DCSource, NoisyCurrentSource, StepCurrentSource
from isocortex.pynn.own_types import cell_type, synapse_type
from isocortex.pynn.populations import Assembly, Population, PopulationView
from isocortex.pynn.projections import Projection
from isocortex.pynn.sweeps import sweep
from isocortex.pynn.synapse_types import *
