"""Compiled loops of the attractor memories."""
