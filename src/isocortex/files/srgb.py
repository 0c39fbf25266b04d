"""Between linear light and sRGB, the levels that image files hold. Both run from 0 to 1."""

import numpy as np

# Weights of red, green and blue: for the luminance of linear light (ITU-R BT.709), and the luma of levels (BT.601).
LUMINANCE = 0.2126, 0.7152, 0.0722
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def to_linear(levels: np.ndarray) -> np.ndarray:
    return np.where(levels > 0.04045, ((levels + 0.055) / 1.055) ** 2.4, levels / 12.92)


def from_linear(light: np.ndarray) -> np.ndarray:
    light = np.clip(light, 0, 1)
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055).astype(np.float32)
