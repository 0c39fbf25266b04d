"""The shape of the digit network, and where its trained weights lie."""

from pathlib import Path

SHIPPED_WEIGHTS = Path(__file__).with_name("weights.npz")
WEIGHT_SHAPES = ((5, 5, 1, 32), (4, 4, 32, 64), (1600, 128), (128, 10))
