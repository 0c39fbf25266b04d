"""Cell assemblies in PyNN, and the machines that can be made of them."""

from isocortex.models.assemblies.circuit import Assembly, Circuit, Plastic
from isocortex.models.assemblies.machines import Clock, StateMachine, Timer
from isocortex.models.assemblies.memories import Association, Binding
from isocortex.models.assemblies.planner import Module, Planner

__all__ = [
    "Assembly",
    "Association",
    "Binding",
    "Circuit",
    "Clock",
    "Module",
    "Planner",
    "Plastic",
    "StateMachine",
    "Timer",
]
