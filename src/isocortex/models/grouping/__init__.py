"""Perceptual grouping and segmentation by a laminar spiking model of LGN, V1, V2 and V4."""

from isocortex.models.grouping.model import Activity, Grouping, matched_retina
from isocortex.models.grouping.network import Laminart

__all__ = ["Activity", "Grouping", "Laminart", "matched_retina"]
