"""Spiking memories, classifiers and predictors."""

EXPERIMENTS: dict = {}
