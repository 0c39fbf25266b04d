"""Run Nengo models: `from isocortex.nengo import Simulator`."""

from isocortex.nengo.saved_model import SavedModel, load_model
from isocortex.nengo.simulator import Simulator
from isocortex.nengo.warning import PythonFallbackWarning

__all__ = ["PythonFallbackWarning", "SavedModel", "Simulator", "load_model"]
