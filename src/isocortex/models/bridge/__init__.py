"""Run a PyNN or Nengo model in lockstep with a Gymnasium environment."""

from isocortex.models.bridge.brains import NengoBrain, PyNNBrain, SpikeInput, SpikeOutput
from isocortex.models.bridge.loop import Brain, Loop, Step

__all__ = ["Brain", "Loop", "NengoBrain", "PyNNBrain", "SpikeInput", "SpikeOutput", "Step"]
