"""Compiled loops of the reader."""
