"""Confabulation applied to text: training, restoring and completing."""
