"""Compiled code of the retina."""
