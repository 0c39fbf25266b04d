"""Compiled loops of the eyes and of the subfields."""
