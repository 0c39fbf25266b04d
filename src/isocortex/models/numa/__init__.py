"""Placing jobs on a machine with non-uniform memory access (Human Brain Project D11.4.4, section 4.2.3)."""

from isocortex.models.numa.classifier import Classifier
from isocortex.models.numa.machine import Machine, Schedule
from isocortex.models.numa.schedulers import at_home, compared, exhaustive, greedy, round_robin, teacher
from isocortex.models.numa.traces import Trace
from isocortex.models.numa.workloads import generate, nine_traces

__all__ = ["Classifier", "Machine", "Schedule", "Trace"]
__all__ += ["at_home", "compared", "exhaustive", "generate", "greedy", "nine_traces", "round_robin", "teacher"]
