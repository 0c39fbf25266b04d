"""From PyNN's parameters to the coefficients of the engine's receptors and membranes.

Each function takes the parameters, as numbers or arrays, and the step. Units are PyNN's: ms, mV, nA, µS and nF.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from isocortex.pynn.simulator import GRID_TOLERANCE

Parameters = Mapping[str, Any]
TRAUB_DEAD_TIME = 2.0
# An exponential upswing with under this share of a step left to run has in effect ended.
UPSWING_REMAINDER = 1e-5


class Piece(NamedTuple):
    """A part or membrane of the engine, the names of its state, and the receptor types that feed it."""

    kind: str
    coefficients: dict[str, Any]
    state: tuple[str, ...] = ()
    receptors: tuple[str, ...] = ()


def _mean_decay(z: Any) -> Any:
    """The mean of exp(-z s) for s from 0 to 1."""
    return np.where(z == 0, 1.0, -np.expm1(-z) / np.where(z == 0, 1.0, z))[()]


def _mean_ramp(z: Any) -> Any:
    """The mean of s exp(-z s) for s from 0 to 1."""
    near = np.abs(z) < 0.02
    series = 1 / 2 - z / 3 + z**2 / 8 - z**3 / 30 + z**4 / 144 - z**5 / 840
    return np.where(near, series, (_mean_decay(z) - np.exp(-z)) / np.where(near, 1.0, z))[()]


def _decaying(tau: Any, dt: float, jump: Any = 1.0) -> dict[str, Any]:
    return {"jump": jump, "decay": np.exp(-dt / tau), "mean": _mean_decay(dt / tau)}


def _rising(rise: Any, decay: Any, dt: float) -> tuple[dict[str, Any], Any]:
    """Two stages whose response to a weight of 1 peaks at 1, and the coupling between them that makes it so."""
    gap = 1 / rise - 1 / decay
    peak = rise / _mean_decay(np.log(decay / rise))
    coupling = np.exp(peak / decay) / (peak * _mean_decay(peak * gap))
    transfer = coupling * dt * np.exp(-dt / np.maximum(rise, decay)) * _mean_decay(dt * np.abs(gap))
    return _decaying(rise, dt) | {"transfer": transfer, "second_decay": np.exp(-dt / decay)}, coupling


def delta(*receptors: str) -> Piece:
    return Piece("delta", {}, (), receptors)


def exact_current(p: Parameters, dt: float, tau: Any, name: str, receptor: str, alpha: bool = False) -> Piece:
    scale, gap = dt / p["cm"] * np.exp(-dt / p["tau_m"]), dt / tau - dt / p["tau_m"]
    if not alpha:
        return Piece(
            "exact_exponential", _decaying(tau, dt) | {"effect": scale * _mean_decay(gap)}, (name,), (receptor,)
        )
    stages, coupling = _rising(tau, tau, dt)
    effects = {"first_effect": scale * coupling * dt * _mean_ramp(gap), "second_effect": scale * _mean_decay(gap)}
    return Piece("exact_alpha", stages | effects, (f"{name} source", name), (receptor,))


def current(dt: float, tau: Any, name: str, receptor: str) -> Piece:
    return Piece("current", _decaying(tau, dt), (name,), (receptor,))


def conductance(dt: float, tau: Any, reversal: Any, name: str, receptor: str, rise: Any = None) -> Piece:
    if rise is None:
        return Piece("conductance", _decaying(tau, dt) | {"reversal": reversal}, (name,), (receptor,))
    stages, coupling = _rising(rise, tau, dt)
    first_mean = tau * (coupling * stages["mean"] - stages["transfer"] / dt)
    means = {"first_effect": first_mean, "second_effect": _mean_decay(dt / tau), "reversal": reversal}
    return Piece("rising_conductance", stages | means, (f"{name} source", name), (receptor,))


def triggered(kind: str, dt: float, tau: Any, jump: Any, name: str, reversal: Any = None) -> Piece:
    return Piece(f"triggered_{kind}", _decaying(tau, dt, jump) | {"reversal": reversal}, (name,))


def _steps(duration: Any, dt: float) -> Any:
    return np.ceil(duration / dt - GRID_TOLERANCE)


def _passive(p: Parameters, dt: float) -> dict[str, Any]:
    passive = {"rest": p["v_rest"], "leak": p["cm"] / p["tau_m"], "charging": dt / p["cm"], "offset": p["i_offset"]}
    return passive | {
        "threshold": p.get("v_thresh"),
        "reset": p["v_reset"],
        "refractory_steps": _steps(p["tau_refrac"], dt),
    }


def leaky(p: Parameters, dt: float) -> Piece:
    leak = -np.expm1(-dt / p["tau_m"])
    return Piece("leaky", _passive(p, dt) | {"leak": leak, "gain": leak * p["tau_m"] / p["cm"]})


def conducting(p: Parameters, dt: float) -> Piece:
    return Piece("conducting", _passive(p, dt))


def escape_noise(p: Parameters, dt: float) -> Piece:
    firing = {"hazard": p["lambda0"] * dt * 1e-3, "sharpness": 1 / p["delta_v"], "threshold": p["v_t_star"]}
    return Piece("escape_noise", _passive(p, dt) | firing)


def adaptive_exponential(p: Parameters, dt: float) -> Piece:
    softness = p["delta_T"]
    highest = p["v_thresh"] + softness * np.log(p["tau_m"] / (UPSWING_REMAINDER * dt))
    upswing = {"onset": p["v_thresh"], "softness": softness, "sharpness": 1 / np.where(softness > 0, softness, np.inf)}
    adaptation = {"coupling": p["a"] * 1e-3, "adapting": dt / p["tau_w"], "jump": p["b"]}
    return Piece(
        "adaptive_exponential", _passive(p, dt) | upswing | adaptation | {"peak": np.minimum(p["v_spike"], highest)}
    )


def hodgkin_huxley(p: Parameters, dt: float) -> Piece:
    passive = {"rest": p["e_rev_leak"], "leak": p["g_leak"], "charging": dt / p["cm"], "offset": p["i_offset"]}
    sodium = {"sodium": p["gbar_Na"], "sodium_reversal": p["e_rev_Na"]}
    potassium = {"potassium": p["gbar_K"], "potassium_reversal": p["e_rev_K"]}
    timing = {"dt": dt, "shift": p["v_offset"], "refractory_steps": _steps(TRAUB_DEAD_TIME, dt)}
    return Piece("hodgkin_huxley", passive | sodium | potassium | timing)


def izhikevich(p: Parameters, dt: float) -> Piece:
    named = {"recovery_rate": p["a"], "coupling": p["b"], "reset": p["c"], "recovery_jump": p["d"]}
    return Piece("izhikevich", named | {"dt": dt, "offset": p["i_offset"]})


def fatiguing(p: Parameters, dt: float) -> Piece:
    fatigue = {"tiring": p["fatigue_increase"], "recovery": p["fatigue_recovery"], "spontaneous": p["spontaneous"]}
    firing = {"threshold": p["threshold"], "retention": 1 / p["decay"], "offset": p["i_offset"]}
    return Piece("fatiguing", fatigue | firing | {"cycle": _steps(p["cycle"], dt)})
