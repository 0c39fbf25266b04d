"""Train an event-driven ConvNet on frames, map it to events, and run it in PyNN."""

from isocortex.models.event_convnet.design import CARDS, DIGITS, UNSIGNED_CARDS, Design, Form
from isocortex.models.event_convnet.search import search
from isocortex.models.event_convnet.training import train

__all__ = ["CARDS", "DIGITS", "UNSIGNED_CARDS", "Design", "Form", "search", "train"]
