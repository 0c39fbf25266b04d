"""The visual pathway: retina, grouping, V1 and the belief hierarchy."""

from isocortex.reproduce.vision import adaptation, grouping

EXPERIMENTS: dict = {
    "weber": adaptation.weber,
    "bloch": adaptation.bloch,
    "contrast-adaptation": adaptation.contrast_adaptation,
    "afterimage": adaptation.afterimage,
    "illusory": grouping.illusory,
    "filling-in": grouping.filling_in,
    "masking": grouping.masking,
    "crowding": grouping.crowding,
}
