"""Where the trained weights lie, and how their activities stand for LIF firing rates.

Well above threshold, a LIF neuron with current J fires at 1 / (tau_ref + tau_rc / (J - 1/2)). With
J = 1/2 + GAIN * u, that is FULL_RATE * u / (1 + SATURATION * u), which is the curve that training uses.
"""

from pathlib import Path

FOLDER = Path(__file__).with_name("weights")
SYMBOL_WEIGHTS, OBJECT_WEIGHTS, STYLE_WEIGHTS = (FOLDER / f"{name}.npz" for name in ("symbols", "objects", "styles"))

TAU_RC, TAU_REF = 0.02, 0.002
FULL_RATE = 250.0
GAIN, SATURATION = FULL_RATE * TAU_RC, FULL_RATE * TAU_REF
RESTING_CURRENT, THRESHOLD = 0.5, 0.11
