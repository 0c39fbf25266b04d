"""Event-camera vision, driven by events with no time step. Times are whole microseconds. See docs/events.md."""

from isocortex.events import stimuli
from isocortex.events.arrays import EVENT, as_events, in_order, joined, make_events, merged
from isocortex.events.camera import Video, from_frames, watch
from isocortex.events.convnet import ConvNet, Decision, Layer
from isocortex.events.drive import NengoInput, spike_times
from isocortex.events.eieio import ATIS, ATIS_REGION, KeyMap
from isocortex.events.files.reading import Recording, read
from isocortex.events.files.writing import write
from isocortex.events.flow import Flow
from isocortex.events.ganglion import Current, Ganglion
from isocortex.events.hearing import Localiser
from isocortex.events.live import Receiver, Sender
from isocortex.events.network import Network
from isocortex.events.stereo import Stereo

__all__ = [
    "ATIS",
    "ATIS_REGION",
    "EVENT",
    "ConvNet",
    "Current",
    "Decision",
    "Flow",
    "Ganglion",
    "KeyMap",
    "Layer",
    "Localiser",
    "NengoInput",
    "Network",
    "Receiver",
    "Recording",
    "Sender",
    "Stereo",
    "Video",
    "as_events",
    "from_frames",
    "in_order",
    "joined",
    "make_events",
    "merged",
    "read",
    "spike_times",
    "stimuli",
    "watch",
    "write",
]
