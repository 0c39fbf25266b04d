"""Compiled parts of the job simulator and its schedulers."""
