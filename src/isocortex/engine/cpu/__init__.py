"""Run a plan on the cores of one machine."""
