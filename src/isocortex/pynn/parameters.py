"""Turn PyNN's lazy parameter values into arrays, and refuse impossible ones."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from lazyarray import larray
from pyNN import errors
from pyNN.core import IndexBasedExpression
from pyNN.parameters import ArrayParameter, LazyArray, ParameterSpace
from pyNN.random import RandomDistribution
from pyNN.standardmodels import build_translations
from scipy import sparse

POSITIVE = {
    *("cm", "tau_m", "tau_syn", "tau_syn_E", "tau_syn_I", "tau_rise", "tau_decay", "tau_w", "tau_sfa", "tau_rr"),
    *("tau_eta", "tau_gamma", "delta_v", "alpha", "decay", "cycle", "tau_plus", "tau_minus", "tau", "window"),
}
NOT_NEGATIVE = {
    *("tau_refrac", "delta_T", "gbar_Na", "gbar_K", "g_leak", "lambda0", "rate", "beta", "start", "duration"),
    *("spike_times", "tbins", "tau_rec", "tau_facil", "mu_plus", "mu_minus", "n", "fatigue_increase"),
    *("fatigue_recovery", "learning_rate", "increment", "rho", "stdev"),
}
SHARES = {"U", "p", "dendritic_delay_fraction"}
UNBOUNDED = {"v_thresh", "v_spike", "duration", "stop"}
ASCENDING = {"spike_times", "tbins"}


class Untranslated:
    """The engine takes PyNN's own names and units."""

    default_parameters: dict[str, Any]

    def __init_subclass__(cls) -> None:
        cls.translations = build_translations(*((name, name) for name in getattr(cls, "default_parameters", ())))  # type: ignore[attr-defined]


def require(holds: Any, title: str, problem: str) -> None:
    if not np.all(holds):
        raise errors.InvalidParameterValueError(f"{title}: {problem}.")


def check_ranges(values: Mapping[str, Any], title: str, by_name: bool = True) -> None:
    """`by_name` applies what the standard models' names imply."""
    for full_name, value in values.items():
        name, numbers = full_name.rpartition(".")[2] if by_name else "", np.asarray(value)
        if numbers.dtype == object:
            lengths = np.array([each.value.size for each in numbers])
            numbers = np.concatenate([each.value for each in numbers])
            falls = np.flatnonzero(np.diff(numbers) < 0) + 1 if name in ASCENDING else ()
            require(not len(falls) or np.isin(falls, np.cumsum(lengths)), title, f"{name} must be in increasing order")
        if not numbers.size:
            continue
        low, high = numbers.min(), numbers.max()
        if not (-np.inf < low and (high < np.inf or (name in UNBOUNDED and high == np.inf))):
            require(False, title, f"{full_name} must be finite")
        if (name in POSITIVE and low <= 0) or (name in NOT_NEGATIVE and low < 0):
            require(False, title, f"{full_name} must be {'above' if name in POSITIVE else 'at least'} 0, not {low:g}")
        if name in SHARES and (low < 0 or high > 1):
            require(False, title, f"{name} must be from 0 to 1")


def per_cell(name: str, value: Any, kind: type, size: int, title: str) -> np.ndarray:
    """A new array of numbers or, for parameters such as spike times, of sequences."""
    if not issubclass(kind, ArrayParameter):
        if type(value) in (float, int) or (
            type(value) is np.ndarray and value.shape == (size,) and value.dtype == float
        ):
            return np.full(size, value, float)
        kind = float
    try:
        evaluated = value
        # Lazy arrays cost more than the rest of a closed loop's turn.
        if kind is float or not _is_one_each(value, size):
            lazy = copy.copy(value if isinstance(value, larray) else ParameterSpace({name: value}, {name: kind})[name])
            lazy.shape = (size,)
            evaluated = lazy.evaluate(simplify=False)
        if kind is float:
            return np.full(size, evaluated, float)
        sequences = np.empty(size, object)
        for index, each in enumerate(evaluated if isinstance(evaluated, np.ndarray | list) else [evaluated] * size):
            sequences[index] = kind(np.array(getattr(each, "value", each), float).ravel())
        return sequences
    except errors.InvalidParameterValueError as error:
        raise errors.InvalidParameterValueError(f"{title}: {error}") from error
    except (TypeError, ValueError) as error:
        raise errors.InvalidParameterValueError(f"{title}: {name} does not give {size} values: {error}") from error


def _is_one_each(value: Any, size: int) -> bool:
    rows = isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim == 2)
    return rows and len(value) == size and all(isinstance(row, list | np.ndarray | ArrayParameter) for row in value)


def distances(projection: Any, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Between pairs of cells, in the projection's space."""
    space, squares = projection.space, np.zeros(len(sources))
    before, after = projection.pre.positions, space.scale_factor * (projection.post.positions.T + space.offset).T
    for axis in space.axes:
        apart = np.abs(before[axis][sources] - after[axis][targets])
        if space.periodic_boundaries is not None and (bounds := space.periodic_boundaries[axis]) is not None:
            apart = np.minimum(apart, bounds[1] - bounds[0] - apart)
        squares += apart * apart
    return np.sqrt(squares)


def by_index(expression: Any, projection: Any, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """One target at a time, which is how PyNN calls such expressions."""
    expression, values = copy.copy(expression), np.empty(len(sources))
    expression.projection = projection
    order = np.argsort(targets, kind="stable")
    distinct, firsts = np.unique(targets[order], return_index=True)
    for target, chosen in zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False):
        values[chosen] = expression(sources[chosen], target)
    return values


def per_synapse(value: Any, projection: Any, sources: np.ndarray, targets: np.ndarray) -> Any:
    """One number, or an array with one for each pair of source and target."""
    lazy = value if isinstance(value, larray) else LazyArray(value)
    base = lazy.base_value
    if isinstance(base, RandomDistribution):
        values = base.next(len(sources))
    elif isinstance(base, IndexBasedExpression):
        values = by_index(base, projection, sources, targets)
    elif callable(base):
        values = base(distances(projection, sources, targets))
    elif not sparse.issparse(base) and np.ndim(base) == 0:
        values = base
    elif np.shape(base) == projection.shape:
        values = np.ravel((sparse.csr_array(base) if sparse.issparse(base) else np.asarray(base))[sources, targets])
    else:
        raise errors.InvalidDimensionsError(
            f"{projection.title}: an array must have shape {projection.shape}, not {np.shape(base)}."
        )
    for function, argument in lazy.operations:
        argument = per_synapse(argument, projection, sources, targets) if isinstance(argument, larray) else argument
        values = function(values) if argument is None else function(values, argument)
    return float(values) if np.ndim(values) == 0 else np.asarray(values, float)
