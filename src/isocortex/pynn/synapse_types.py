"""PyNN's standard synapses, and Huyck's two rules. `learning` says how the engine computes those that have state."""

# ruff: noqa: RUF012

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from pyNN import errors
from pyNN.standardmodels import StandardSynapseType, build_translations, synapses

from isocortex.pynn import simulator
from isocortex.pynn.parameters import Untranslated

__all__ = [
    *("StaticSynapse", "ElectricalSynapse", "TsodyksMarkramSynapse", "SimpleStochasticSynapse"),
    *("StochasticTsodyksMarkramSynapse", "MultiQuantalSynapse", "STDPMechanism", "SpikePairRule", "Vogels2011Rule"),
    *("AdditiveWeightDependence", "MultiplicativeWeightDependence", "AdditivePotentiationMultiplicativeDepression"),
    *("GutigWeightDependence", "CompensatorySynapse", "ShortTermPotentiationSynapse"),
]  # fmt: skip

Parameters = Mapping[str, Any]
LONG_AGO = -1e18
INSTANT = 1e6


class Learning(NamedTuple):
    """A rule of `engine.kernels.plasticity`, with its parameters as numbers or one per synapse."""

    rule: str
    parameters: dict[str, Any]
    follows_targets: bool = False
    # The share of the delay that lies after the synapse. None means that the rule sees spikes at their own times.
    dendritic_share: Any = None
    initial: Mapping[str, float] = {}
    extra_state: Mapping[str, Any] = {}
    totals: str | None = None


def _demand(holds: Any, problem: str) -> None:
    if not np.all(holds):
        raise errors.InvalidParameterValueError(problem)


def _rate(tau: Any, dt: float) -> Any:
    return dt / np.maximum(tau, dt / INSTANT)


class DefaultDelay:
    def _get_minimum_delay(self) -> float:
        return simulator.state.delay_range[0] or simulator.state.dt


class StaticSynapse(Untranslated, DefaultDelay, synapses.StaticSynapse):
    pass


class ElectricalSynapse(Untranslated, synapses.ElectricalSynapse):
    pass


class SimpleStochasticSynapse(Untranslated, DefaultDelay, synapses.SimpleStochasticSynapse):
    def learning(self, p: Parameters, dt: float, target: Any) -> Learning:
        return Learning("bernoulli", {"p": p["p"]})


def _resources(p: Parameters, dt: float) -> dict[str, Any]:
    return {
        "U": p["U"],
        "recovery": _rate(p["tau_rec"], dt),
        "unfacilitation": _rate(p["tau_facil"], dt) * (p["tau_facil"] > 0),
    }


class TsodyksMarkramSynapse(Untranslated, DefaultDelay, synapses.TsodyksMarkramSynapse):
    def learning(self, p: Parameters, dt: float, target: Any) -> Learning:
        """Resources stay active for as long as the target's synaptic current lasts; `target()` gives that time."""
        resources, inactivation = _resources(p, dt), _rate(target(), dt)
        equal = np.abs(inactivation - resources["recovery"]) < 1e-7 * inactivation
        return Learning("tsodyks", resources | {"inactivation": inactivation * (1 + 2e-7 * equal)})


class StochasticTsodyksMarkramSynapse(Untranslated, DefaultDelay, synapses.StochasticTsodyksMarkramSynapse):
    def learning(self, p: Parameters, dt: float, target: Any) -> Learning:
        return Learning("quantal", _resources(p, dt) | {"n": 1})


class MultiQuantalSynapse(Untranslated, DefaultDelay, synapses.MultiQuantalSynapse):
    def learning(self, p: Parameters, dt: float, target: Any) -> Learning:
        _demand(np.mod(p["n"], 1) == 0, "n must be a whole number")
        return Learning("quantal", _resources(p, dt) | {"n": p["n"]})


class AdditiveWeightDependence(Untranslated, synapses.AdditiveWeightDependence):
    exponents = {"mu_plus": 0.0, "mu_minus": 0.0}


class MultiplicativeWeightDependence(Untranslated, synapses.MultiplicativeWeightDependence):
    exponents = {"mu_plus": 1.0, "mu_minus": 1.0}


class AdditivePotentiationMultiplicativeDepression(Untranslated, synapses.AdditivePotentiationMultiplicativeDepression):
    exponents = {"mu_plus": 0.0, "mu_minus": 1.0}


class GutigWeightDependence(Untranslated, synapses.GutigWeightDependence):
    exponents: dict[str, float] = {}


class SpikePairRule(Untranslated, synapses.SpikePairRule):
    pass


class Vogels2011Rule(Untranslated, synapses.Vogels2011Rule):
    pass


class STDPMechanism(DefaultDelay, synapses.STDPMechanism):
    base_translations = build_translations(*((name, name) for name in ("weight", "delay", "dendritic_delay_fraction")))

    def __init__(
        self,
        timing_dependence: Any = None,
        weight_dependence: Any = None,
        voltage_dependence: Any = None,
        dendritic_delay_fraction: float = 1.0,
        weight: Any = 0.0,
        delay: Any = None,
    ) -> None:
        super().__init__(timing_dependence, weight_dependence, voltage_dependence, dendritic_delay_fraction, weight)
        # PyNN tests the delay's truth, which fails for an array and turns 0 into the minimum delay.
        if delay is not None:
            self.delay = delay

    def _build_translations(self) -> None:
        if self.voltage_dependence or not (self.timing_dependence and self.weight_dependence):
            raise errors.NoModelAvailableError(
                "STDP needs a timing and a weight dependence, and no voltage dependence."
            )
        self.translations = (
            self.base_translations | self.timing_dependence.translations | self.weight_dependence.translations
        )

    def learning(self, p: Parameters, dt: float, target: Any) -> Learning:
        p = self.weight_dependence.exponents | dict(p)
        low, high = np.minimum(p["w_min"], p["w_max"]), np.maximum(p["w_min"], p["w_max"])
        _demand(np.abs(p["w_min"]) <= np.abs(p["w_max"]), "w_max must be at least as far from 0 as w_min")
        _demand(p["w_max"] != 0, "w_max must not be 0")
        _demand(
            (p["weight"] * np.sign(p["w_max"]) >= 0) | ((low <= p["weight"]) & (p["weight"] <= high)),
            "weight and w_max must have one sign",
        )
        if "tau" in p:
            _demand(isinstance(self.weight_dependence, AdditiveWeightDependence), "Vogels2011Rule is additive")
            rule, taus = "vogels", (p["tau"], p["tau"])
            p |= {"eta": p["eta"] * np.sign(p["w_max"]), "depression": 2e-3 * p["rho"] * p["tau"]}
        elif self.weight_dependence.exponents:
            rule, taus = "linear_stdp", (p["tau_plus"], p["tau_minus"])
            p |= {"low": low, "high": high, "rise": p["A_plus"] * p["w_max"], "rise_slope": -p["A_plus"] * p["mu_plus"]}
            p["fall"] = p["A_minus"] * (p["w_min"] if p["mu_minus"] else -p["w_max"])
            p["fall_slope"] = -p["A_minus"] * p["mu_minus"]
        else:
            rule, taus = "stdp", (p["tau_plus"], p["tau_minus"])
        return Learning(
            rule, p | {"pre_decay": dt / taus[0], "post_decay": dt / taus[1]}, True, p["dendritic_delay_fraction"]
        )


def _window_steps(p: Parameters, dt: float) -> Any:
    return p["window"] / dt - simulator.GRID_TOLERANCE


class CompensatorySynapse(Untranslated, DefaultDelay, StandardSynapseType):
    """Huyck's compensatory Hebbian rule, which holds a cell's total weight near `total_weight`.

    A presynaptic spike strengthens the synapse if the target fired with it, or under `window` ms before, and weakens
    it otherwise. The total is over this projection: the target's incoming weights, or with `compensate="pre"` the
    source's outgoing ones. It and the weight are counted in units of `w_max`.
    """

    default_parameters = {
        "weight": 0.0,
        "delay": None,
        "learning_rate": 0.01,
        "total_weight": 1.0,
        "w_max": 1.0,
        "window": 10.0,
    }

    def __init__(self, compensate: str = "post", **parameters: Any) -> None:
        _demand(compensate in ("pre", "post"), f"compensate must be 'pre' or 'post', not {compensate!r}")
        super().__init__(**parameters)
        self.compensate = compensate

    def learning(self, p: Parameters, dt: float, target: Any) -> Learning:
        _demand((p["weight"] >= 0) & (p["weight"] <= p["w_max"]) & (p["w_max"] > 0), "weights must be from 0 to w_max")
        named = {
            "window": _window_steps(p, dt),
            "rate": p["learning_rate"],
            "target": p["total_weight"],
            "w_max": p["w_max"],
        }
        return Learning("compensatory", named, True, initial={"last_post": LONG_AGO}, totals=self.compensate)


class ShortTermPotentiationSynapse(Untranslated, DefaultDelay, StandardSynapseType):
    """Binding by firing together.

    A presynaptic spike adds `increment` to the strength, up to `w_max`, if the target fired with it or under `window`
    ms before. The addition, readable as "added", fades with time constant `tau`, leaving `weight`.
    """

    default_parameters = {"weight": 0.0, "delay": None, "increment": 0.1, "w_max": 1.0, "tau": 1000.0, "window": 10.0}

    def learning(self, p: Parameters, dt: float, target: Any) -> Learning:
        _demand((p["weight"] >= 0) & (p["weight"] <= p["w_max"]), "weights must be from 0 to w_max")
        return Learning(
            "binding",
            dict(p) | {"window": _window_steps(p, dt), "decay": dt / p["tau"]},
            True,
            initial={"last_post": LONG_AGO},
        )
