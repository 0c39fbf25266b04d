"""Spaun's network, area by area."""
