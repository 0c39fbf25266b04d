"""PyNN's standard cells and spike sources, and the fatiguing cell. `pieces` says how the engine computes each."""

# ruff: noqa: RUF012

from typing import Any

import numpy as np
from pyNN import errors
from pyNN.standardmodels import StandardCellType, cells, receptors

from isocortex.pynn import dynamics
from isocortex.pynn.dynamics import Parameters, Piece
from isocortex.pynn.parameters import Untranslated

__all__ = [
    *("IF_curr_exp", "IF_curr_alpha", "IF_curr_delta", "IF_cond_exp", "IF_cond_alpha", "IF_cond_exp_gsfa_grr"),
    *("IF_facets_hardware1", "EIF_cond_exp_isfa_ista", "EIF_cond_alpha_isfa_ista", "HH_cond_exp", "Izhikevich"),
    *("GIF_cond_exp", "FatiguingLIF", "PointNeuron", "LIF", "AdExp", "MultiCompartmentNeuron"),
    *("CurrExpPostSynapticResponse", "CondExpPostSynapticResponse", "CondAlphaPostSynapticResponse"),
    *("CondBetaPostSynapticResponse", "ExpPSR", "AlphaPSR", "BetaPSR", "SpikeSourceArray", "SpikeSourcePoisson"),
    *("SpikeSourcePoissonRefractory", "SpikeSourceGamma", "SpikeSourceInhGamma"),
]  # fmt: skip

SIDES = (("E", "exc", "excitatory"), ("I", "inh", "inhibitory"))


def _currents(p: Parameters, dt: float, alpha: bool) -> list[Piece]:
    return [dynamics.exact_current(p, dt, p[f"tau_syn_{x}"], f"isyn_{short}", name, alpha) for x, short, name in SIDES]


def _conductances(p: Parameters, dt: float, alpha: bool = False) -> list[Piece]:
    return [
        dynamics.conductance(
            dt, p[f"tau_syn_{x}"], p[f"e_rev_{x}"], f"gsyn_{short}", name, p[f"tau_syn_{x}"] if alpha else None
        )
        for x, short, name in SIDES
    ]


class IF_curr_exp(Untranslated, cells.IF_curr_exp):
    recordable = ["spikes", "v", "isyn_exc", "isyn_inh"]

    def pieces(self, p: Parameters, dt: float) -> list[Piece]:
        return [*_currents(p, dt, alpha=False), dynamics.leaky(p, dt)]


class IF_curr_alpha(Untranslated, cells.IF_curr_alpha):
    recordable = IF_curr_exp.recordable

    def pieces(self, p: Parameters, dt: float) -> list[Piece]:
        return [*_currents(p, dt, alpha=True), dynamics.leaky(p, dt)]


class IF_curr_delta(Untranslated, cells.IF_curr_delta):
    def pieces(self, p: Parameters, dt: float) -> list[Piece]:
        return [dynamics.delta("excitatory", "inhibitory"), dynamics.leaky(p, dt)]


class IF_cond_exp(Untranslated, cells.IF_cond_exp):
    def pieces(self, p: Parameters, dt: float) -> list[Piece]:
        return [*_conductances(p, dt), dynamics.conducting(p, dt)]


class IF_cond_alpha(Untranslated, cells.IF_cond_alpha):
    def pieces(self, p: Parameters, dt: float) -> list[Piece]:
        return [*_conductances(p, dt, alpha=True), dynamics.conducting(p, dt)]


class IF_cond_exp_gsfa_grr(Untranslated, cells.IF_cond_exp_gsfa_grr):
    # These two are given in nS.
    scales = {"g_s": 1e3, "g_r": 1e3}

    def pieces(self, p: Parameters, dt: float) -> list[Piece]:
        triggered = [
            dynamics.triggered("conductance", dt, p[f"tau_{x}"], p[f"q_{x}"] * 1e-3, name, p[f"e_rev_{x}"])
            for x, name in (("sfa", "g_s"), ("rr", "g_r"))
        ]
        return [*_conductances(p, dt), *triggered, dynamics.conducting(p, dt)]


class IF_facets_hardware1(Untranslated, cells.IF_facets_hardware1):
    def pieces(self, p: Parameters, dt: float) -> list[Piece]:
        p = {**p, "cm": 0.2, "tau_m": 200 / p["g_leak"], "tau_refrac": 1.0, "e_rev_E": 0.0, "i_offset": 0.0}
        return [*_conductances(p, dt), dynamics.conducting(p, dt)]


class EIF_cond_exp_isfa_ista(Untranslated, cells.EIF_cond_exp_isfa_ista):
    def pieces(self, p: Parameters, dt: float) -> list[Piece]:
        return [*_conductances(p, dt), dynamics.adaptive_exponential(p, dt)]


class EIF_cond_alpha_isfa_ista(Untranslated, cells.EIF_cond_alpha_isfa_ista):
    def pieces(self, p: Parameters, dt: float) -> list[Piece]:
        return [*_conductances(p, dt, alpha=True), dynamics.adaptive_exponential(p, dt)]


class HH_cond_exp(Untranslated, cells.HH_cond_exp):
    recordable = [*cells.HH_cond_exp.recordable, "m", "h", "n"]
    units = cells.HH_cond_exp.units | dict.fromkeys("mhn", "dimensionless")

    def pieces(self, p: Parameters, dt: float) -> list[Piece]:
        return [*_conductances(p, dt), dynamics.hodgkin_huxley(p, dt)]


class Izhikevich(Untranslated, cells.Izhikevich):
    def pieces(self, p: Parameters, dt: float) -> list[Piece]:
        return [dynamics.delta("excitatory", "inhibitory"), dynamics.izhikevich(p, dt)]


class GIF_cond_exp(Untranslated, cells.GIF_cond_exp):
    # `v_t` is recorded as this parameter plus the state.
    offsets = {"v_t": "v_t_star"}

    def pieces(self, p: Parameters, dt: float) -> list[Piece]:
        triggered = []
        for kind, name, kernel in (("current", "i_eta", "eta"), ("threshold", "v_t", "gamma")):
            taus, jumps = ([each.value for each in p[f"{prefix}_{kernel}"]] for prefix in ("tau", "a"))
            if len({len(values) for values in taus + jumps}) > 1:
                raise errors.InvalidParameterValueError(f"tau_{kernel} and a_{kernel} need one length for all cells")
            for index, (tau, jump) in enumerate(zip(np.transpose(taus), np.transpose(jumps), strict=True)):
                triggered.append(dynamics.triggered(kind, dt, tau, jump, f"{name}#{index}"))
        return [*_conductances(p, dt), *triggered, dynamics.escape_noise(p, dt)]


class FatiguingLIF(Untranslated, StandardCellType):
    """Huyck's fatiguing leaky integrate-and-fire cell.

    Weights add to `activation`. Once per `cycle` ms the cell fires if activation - fatigue >= threshold, and otherwise
    divides its activation by `decay`. With `spontaneous` 1, fatigue falls below zero in silence, until the cell fires.
    """

    default_parameters = {
        "threshold": 2.2,
        "decay": 1.12,
        "fatigue_increase": 0.045,
        "fatigue_recovery": 0.01,
        "spontaneous": 0.0,
        "cycle": 10.0,
        "i_offset": 0.0,
    }
    default_initial_values = {"activation": 0.0, "fatigue": 0.0}
    recordable = ["spikes", "activation", "fatigue"]
    conductance_based = False
    units = dict.fromkeys([*default_parameters, *default_initial_values], "dimensionless") | {"cycle": "ms"}

    def pieces(self, p: Parameters, dt: float) -> list[Piece]:
        return [dynamics.delta("excitatory", "inhibitory"), dynamics.fatiguing(p, dt)]


class LIF(Untranslated, cells.LIF):
    pass


class AdExp(Untranslated, cells.AdExp):
    pass


class CurrExpPostSynapticResponse(Untranslated, receptors.CurrExpPostSynapticResponse):
    recordable = ["isyn"]


class CondExpPostSynapticResponse(Untranslated, receptors.CondExpPostSynapticResponse):
    recordable = ["gsyn"]


class CondAlphaPostSynapticResponse(Untranslated, receptors.CondAlphaPostSynapticResponse):
    recordable = ["gsyn"]


class CondBetaPostSynapticResponse(Untranslated, receptors.CondBetaPostSynapticResponse):
    recordable = ["gsyn"]


ExpPSR, AlphaPSR, BetaPSR = CondExpPostSynapticResponse, CondAlphaPostSynapticResponse, CondBetaPostSynapticResponse


class PointNeuron(cells.PointNeuron):
    def get_parameter_names(self) -> list[str]:
        own = [f"{name}.{key}" for name, psr in self.post_synaptic_receptors.items() for key in psr.default_parameters]
        return self.neuron.get_parameter_names() + [name for name in own if not name.endswith(".locations")]

    def has_parameter(self, name: str) -> bool:
        return name in self.get_parameter_names()

    def pieces(self, p: Parameters, dt: float) -> list[Piece]:
        adaptive, pieces = isinstance(self.neuron, cells.AdExp), []
        for name in self.receptor_types:
            psr, tau = self.post_synaptic_receptors[name], p.get(f"{name}.tau_syn", p.get(f"{name}.tau_decay"))
            if self.conductance_based:
                rise = tau if isinstance(psr, receptors.CondAlphaPostSynapticResponse) else p.get(f"{name}.tau_rise")
                pieces.append(dynamics.conductance(dt, tau, p[f"{name}.e_syn"], f"{name}.gsyn", name, rise))
            elif adaptive:
                pieces.append(dynamics.current(dt, tau, f"{name}.isyn", name))
            else:
                pieces.append(dynamics.exact_current(p, dt, tau, f"{name}.isyn", name))
        conducting = bool(pieces) and self.conductance_based
        membrane = dynamics.adaptive_exponential if adaptive else dynamics.conducting if conducting else dynamics.leaky
        return [*pieces, membrane(p, dt)]


NO_COMPARTMENTS = "Isocortex simulates point neurons only. For multi-compartment cells use pyNN.neuron or pyNN.arbor."


class MultiCompartmentNeuron(cells.MultiCompartmentNeuron):
    def __init__(self, *_: Any, **__: Any) -> None:
        raise errors.NoModelAvailableError(NO_COMPARTMENTS)


class SpikeSourceArray(Untranslated, cells.SpikeSourceArray):
    pass


class SpikeSourcePoisson(Untranslated, cells.SpikeSourcePoisson):
    pass


class SpikeSourcePoissonRefractory(Untranslated, cells.SpikeSourcePoissonRefractory):
    pass


class SpikeSourceGamma(Untranslated, cells.SpikeSourceGamma):
    default_parameters = cells.SpikeSourceGamma.default_parameters | {"alpha": 2.0}


class SpikeSourceInhGamma(Untranslated, cells.SpikeSourceInhGamma):
    pass
