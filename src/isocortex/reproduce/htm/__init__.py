"""Hierarchical Temporal Memory (Price 2011; Lavin and Ahmad 2015)."""

from isocortex.reproduce.htm import digits, nab, thesis

EXPERIMENTS = {
    "verification": thesis.verification,
    "capacity": thesis.capacity,
    "noise": thesis.noise,
    "sequences": digits.sequences,
    "threads": digits.threads,
    "mnist": digits.mnist,
    "nab": nab.nab,
}
