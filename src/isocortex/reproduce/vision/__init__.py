"""The visual pathway: retina, grouping, V1 and the belief hierarchy."""

EXPERIMENTS: dict = {}
