"""The visual pathway: retina, grouping, V1 and the belief hierarchy."""

from isocortex.reproduce.vision import adaptation, beliefs, grouping, v1_gratings, v1_scenes

EXPERIMENTS = {
    "gratings": v1_gratings.gratings,
    "invariance": v1_gratings.invariance,
    "oblique": v1_gratings.oblique,
    "colour": v1_gratings.colour,
    "silhouette": v1_scenes.silhouette,
    "disparity": v1_scenes.disparity,
    "boundaries": v1_scenes.boundaries,
    "weber": adaptation.weber,
    "bloch": adaptation.bloch,
    "contrast-adaptation": adaptation.contrast_adaptation,
    "afterimage": adaptation.afterimage,
    "illusory": grouping.illusory,
    "filling-in": grouping.filling_in,
    "masking": grouping.masking,
    "crowding": grouping.crowding,
    "beliefs": beliefs.exact,
    "drawings": beliefs.drawings,
    "drawings-lead": beliefs.lead,
    "completion": beliefs.completion,
    "mnist": beliefs.mnist,
}
