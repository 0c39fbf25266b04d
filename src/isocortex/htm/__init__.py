"""Hierarchical Temporal Memory: encoders, a spatial pooler, temporal memory, read-outs and anomaly detection."""

from isocortex.files.patterns import read_patterns
from isocortex.htm.detector import Detector
from isocortex.htm.encoders import (
    CategoryEncoder,
    DateEncoder,
    ImageEncoder,
    Joined,
    RandomDistributedEncoder,
    ScalarEncoder,
)
from isocortex.htm.levels import Hierarchy, Level
from isocortex.htm.likelihood import AnomalyLikelihood
from isocortex.htm.memory import TemporalMemory
from isocortex.htm.monitor import Monitor
from isocortex.htm.pooler import SpatialPooler
from isocortex.htm.readouts import Classifier, Predictor
from isocortex.htm.saving import load
from isocortex.htm.sdr import SDR, SDRs
from isocortex.htm.sharing import run_streams

__all__ = [
    "SDR",
    "AnomalyLikelihood",
    "CategoryEncoder",
    "Classifier",
    "DateEncoder",
    "Detector",
    "Hierarchy",
    "ImageEncoder",
    "Joined",
    "Level",
    "Monitor",
    "Predictor",
    "RandomDistributedEncoder",
    "SDRs",
    "ScalarEncoder",
    "SpatialPooler",
    "TemporalMemory",
    "load",
    "read_patterns",
    "run_streams",
]
