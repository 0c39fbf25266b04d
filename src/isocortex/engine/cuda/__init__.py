"""Run a program on an NVIDIA GPU."""
