"""The visual pathway: retina, grouping, V1 and the belief hierarchy."""

from isocortex.reproduce.vision import beliefs

EXPERIMENTS: dict = {
    "beliefs": beliefs.exact,
    "drawings": beliefs.drawings,
    "drawings-lead": beliefs.lead,
    "completion": beliefs.completion,
    "mnist": beliefs.mnist,
}
