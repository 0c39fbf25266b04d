"""Offline training of Spaun's visual weights: `python -m isocortex.models.spaun.training`."""
