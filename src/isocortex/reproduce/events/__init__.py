"""Event-driven vision and hearing (Human Brain Project deliverable D11.4.4, sections 4.4 and 4.6)."""

from isocortex.reproduce.events import feedback, mismatch, recognition, timing

EXPERIMENTS = {
    "poker": recognition.poker,
    "nmnist": recognition.nmnist,
    "slowdown": recognition.slowdown,
    "mismatch": mismatch.mismatch,
    "feedback": feedback.feedback,
    "flow": timing.flow,
    "sound": timing.sound,
    "stereo": timing.stereo,
}
