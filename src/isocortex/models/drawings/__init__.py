"""Line drawings, recognised by George and Hawkins's belief hierarchy."""

from isocortex.models.drawings.pen import NAMES, draw, redraw
from isocortex.models.drawings.recogniser import Recogniser

__all__ = ["NAMES", "Recogniser", "draw", "redraw"]
