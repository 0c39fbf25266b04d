"""The values that a connection's decoders should give at each evaluation point."""

import nengo
import numpy as np
from nengo.exceptions import BuildError

from isocortex.nengo.building.batching import evaluate_together


def evaluate(connection: nengo.Connection, points: np.ndarray) -> np.ndarray:
    function, points = connection.function, points[:, connection.pre_slice]
    if function is None:
        return points
    if isinstance(function, np.ndarray):
        return function
    if isinstance(function, np.ufunc) and function.nin == function.nout == 1 and function.signature is None:
        return function(points).astype(np.float64)
    if (together := evaluate_together(function, points, connection.size_mid)) is not None:
        return together
    targets = np.zeros((len(points), connection.size_mid))
    for row, point in enumerate(points):
        value = function(point)
        if value is None:
            raise BuildError(
                f"Building {connection}: Connection function returned None, so there is nothing to decode."
            )
        try:
            targets[row] = value
        except ValueError:
            if not isinstance(value, list | tuple):
                raise
            targets[row] = np.hstack(value)
    return targets
