"""Learn to read a writer's style from V2: fit a pen path to each training digit, and regress the paths on activity."""

import numpy as np
from sklearn.linear_model import Ridge

from isocortex.files.datasets import load_mnist
from isocortex.models.convnet.backprop import forward
from isocortex.models.convnet.layers import load_layers
from isocortex.models.spaun.handwriting import POINTS, own_paths, pixel_places
from isocortex.models.spaun.trained import SYMBOL_WEIGHTS

EXAMPLES, SHAPES, RIDGE = 3000, 8, 15.0
# The width of the pen as the fit narrows, and how many independent looks at the path an image counts as.
WIDTHS, LOOKS = np.geomspace(0.35, 0.12, 12), 30
# Prior variances of a path's shift, of its linear distortion and of its bending; and the bending's reach in points.
SHIFT, DISTORTION, BENDING, REACH = 0.02, 0.1, 0.02, 3.0


def fitted_path(image: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Bend the template onto the ink by coherent point drift (Myronenko and Song 2010)."""
    inked = image.ravel() > 0.3
    places, ink = pixel_places()[inked], image.ravel()[inked]
    apart = np.subtract.outer(range(POINTS), range(POINTS))
    prior = SHIFT + DISTORTION * template @ template.T + BENDING * np.exp(-0.5 * (apart / REACH) ** 2)
    path = template
    for width in WIDTHS:
        claims = np.exp((places @ path.T - 0.5 * np.square(path).sum(axis=1)) / width**2)
        claims *= (LOOKS * ink / ink.sum() / claims.sum(axis=1))[:, None]
        shares = claims.sum(axis=0)[:, None]
        path = template + prior @ np.linalg.solve(
            shares * prior + width**2 * np.eye(POINTS), claims.T @ places - shares * template
        )
    return path


def train_styles() -> dict[str, np.ndarray]:
    """What `handwriting.load_styles` gives."""
    pixels, labels = load_mnist("train")
    layers, styles = load_layers(SYMBOL_WEIGHTS), []
    for digit, template in enumerate(own_paths()[:10]):
        images = pixels[labels == digit][:EXAMPLES] / np.float32(255)
        activity = forward(layers, images)[1][1].reshape(len(images), -1)
        paths = np.array([fitted_path(image, template) for image in images]).reshape(len(images), -1)
        mean = paths.mean(axis=0)
        values, sizes, shapes = np.linalg.svd((paths - mean) / len(paths) ** 0.5, full_matrices=False)
        fit = Ridge(RIDGE).fit(activity, values[:, :SHAPES] * len(paths) ** 0.5)
        shapes = (sizes[:, None] * shapes)[:SHAPES].reshape(SHAPES, POINTS, 2)
        styles.append({"readout": fit.coef_, "offset": fit.intercept_, "mean": mean.reshape(-1, 2), "shapes": shapes})
    return {name: np.array([style[name] for style in styles], np.float16) for name in styles[0]}
