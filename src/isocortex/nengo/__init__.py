"""Run Nengo models: `from isocortex.nengo import Simulator`."""

from isocortex.nengo.saved_model import SavedModel, load_model
from isocortex.nengo.simulator import Simulator
from isocortex.nengo.warning import PythonFallbackWarning
from isocortex.ranks import world

# Ranks share their random state as they join, which must be before the script draws from it.
world()

__all__ = ["PythonFallbackWarning", "SavedModel", "Simulator", "load_model"]
