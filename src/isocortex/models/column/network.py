"""A circuit as a PyNN model. It needs only NumPy and a backend."""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from isocortex.models.column.circuit import Circuit

REST = -65.0
# The step of a weight at a close pair of spikes, as a share of the strongest weight; and the window in ms.
POTENTIATION, DEPRESSION, WINDOW = 0.01, 0.012, 20.0


class Network:
    """Sets up the backend `sim`, with any further `options`, and builds the circuit from standard types.

    Plastic weights follow additive STDP. `dendritic_share` is the part of a delay that lies after the synapse; NEST
    allows only 1. `background` is the rate in Hz at which each cell gets a random kick of `kick` mV.
    """

    _half_steps = False
    # Parameters of the rule that are set to each synapse's delay.
    _rule_delays: tuple[str, ...] = ()

    def __init__(
        self,
        sim: Any,
        circuit: "Circuit",
        learning: bool = True,
        dendritic_share: float = 0.0,
        background: float = 0.0,
        kick: float = 20.0,
        **options: Any,
    ) -> None:
        if circuit.half_steps != self._half_steps:
            raise ValueError("A circuit with half steps runs as a Spnet, and any other as a Network.")
        if learning and circuit.weight[circuit.plastic].max(initial=0) > circuit.strongest:
            raise ValueError(f"A plastic weight is above the circuit's `strongest`, {circuit.strongest:g}.")
        sim.setup(timestep=circuit.timestep, min_delay=circuit.timestep, **options)
        self.sim, self.circuit, self.dendritic_share = sim, circuit, dendritic_share
        initial = {"v": REST, "u": circuit.cells[:, 1] * REST}
        self.cells = sim.Population(len(circuit.cells), self._cell_type(), initial_values=initial, label="cells")
        self._learns = circuit.plastic & learning
        self._connect(~self._learns & (circuit.weight >= 0), sim.StaticSynapse(), "excitatory")
        self._connect(circuit.weight < 0, sim.StaticSynapse(), "inhibitory")
        self.plastic = self._connect(self._learns, self._rule(), "excitatory", self._rule_delays)
        if background:
            kicks = sim.Population(self.cells.size, sim.SpikeSourcePoisson(rate=background), label="background")
            synapse = sim.StaticSynapse(weight=kick)
            sim.Projection(kicks, self.cells, sim.OneToOneConnector(), synapse, receptor_type="excitatory")

    def learned(self) -> "Circuit":
        """The circuit with its present weights."""
        circuit = copy.deepcopy(self.circuit)
        if self.plastic is not None:
            pre, post, weight, delay = np.array(self.plastic.get(["weight", "delay"], "list")).T
            rows = np.flatnonzero(self._learns)
            ours = np.lexsort((circuit.delay[rows], circuit.post[rows], circuit.pre[rows]))
            circuit.weight[rows[ours]] = weight[np.lexsort((delay, post, pre))]
        return circuit

    def _cell_type(self) -> Any:
        a, b, c, d = self.circuit.cells.T
        # PyNN's currents are in nA, of which one moves this cell by 1,000 mV a millisecond.
        return self.sim.Izhikevich(a=a, b=b, c=c, d=d, i_offset=self.circuit.current / 1000)

    def _rule(self) -> Any:
        timing = self.sim.SpikePairRule(tau_plus=WINDOW, tau_minus=WINDOW, A_plus=POTENTIATION, A_minus=DEPRESSION)
        # pyNN.nest corrects this cell's weights for their unit, and forgets their bound.
        bound = self.circuit.strongest * getattr(self.cells.celltype, "receptor_scale", 1)
        bounds = self.sim.AdditiveWeightDependence(w_min=0.0, w_max=bound)
        return self.sim.STDPMechanism(timing, bounds, dendritic_delay_fraction=self.dendritic_share)

    def _connect(self, chosen: np.ndarray, synapse: Any, receptor: str, delay_names: tuple[str, ...] = ()) -> Any:
        if not chosen.any():
            return None
        circuit = self.circuit
        columns = circuit.pre, circuit.post, circuit.weight, *[circuit.delay] * (1 + len(delay_names))
        rows = np.column_stack([column[chosen] for column in columns])
        connector = self.sim.FromListConnector(rows, column_names=["weight", "delay", *delay_names])
        return self.sim.Projection(self.cells, self.cells, connector, synapse, receptor_type=receptor)
