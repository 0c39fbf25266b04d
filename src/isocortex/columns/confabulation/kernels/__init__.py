"""Compiled loops of confabulation."""
