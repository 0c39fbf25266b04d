"""Projections: checked, and made in bulk."""

from typing import Any, NamedTuple

import numpy as np
from pyNN import errors
from pyNN.space import Space
from pyNN.standardmodels import base, synapses

from isocortex.engine.checkpoint import signature
from isocortex.engine.plan import Plan, Variable
from isocortex.engine.spiking import GROUP
from isocortex.pynn import simulator
from isocortex.pynn.bundles import Bundle, GapBundle, PlasticBundle, StaticBundle
from isocortex.pynn.cell_types import NO_COMPARTMENTS
from isocortex.pynn.connectors import is_divisible, is_standard, pairs_of
from isocortex.pynn.convolution import ConvolutionConnector, KernelBundle
from isocortex.pynn.own_types import OwnSynapseType
from isocortex.pynn.parameters import check_ranges, per_synapse
from isocortex.pynn.populations import pieces_of
from isocortex.pynn.rows import Rows
from isocortex.pynn.stripes import Stripes
from isocortex.pynn.synapse_table import SynapseTable
from isocortex.pynn.synapse_types import StaticSynapse
from isocortex.ranks import World, world

LONGEST_DELAY_STEPS = 10_000_000
GAP_RECEPTOR = "source_section.gap"


class Part(NamedTuple):
    """A population or view of each side, where they begin within their sides, and the synapses between them."""

    pre: Any
    post: Any
    offsets: tuple[int, int]
    rows: Rows


class Projection(SynapseTable):
    _static_synapse_class = StaticSynapse
    receptor_type: str

    def __init__(
        self,
        presynaptic_neurons: Any = None,
        postsynaptic_neurons: Any = None,
        connector: Any = None,
        synapse_type: Any = None,
        source: Any = None,
        receptor_type: str | None = None,
        space: Space | None = None,
        label: str | None = None,
        *,
        presynaptic_population: Any = None,
        postsynaptic_population: Any = None,
    ) -> None:
        state = self._state = simulator.state
        self._simulator = state.session
        pre = presynaptic_population if presynaptic_neurons is None else presynaptic_neurons
        post = postsynaptic_population if postsynaptic_neurons is None else postsynaptic_neurons
        self._is_gap = isinstance(synapse_type, synapses.ElectricalSynapse)
        self.title = f"projection {label or f'{_label(pre)}→{_label(post)}'!r}"
        if not getattr(post, "receptor_types", True):
            raise self._refusal("spike sources take no input")
        weight = synapse_type.parameter_space["weight"].base_value if hasattr(synapse_type, "parameter_space") else 0
        # PyNN indexes the weights to guess the receptor, before they are checked.
        if isinstance(weight, np.ndarray) and weight.ndim not in (0, 2):
            raise errors.InvalidDimensionsError(f"{self.title}: weights by source and target need a 2-D shape.")
        try:
            wanted = post.receptor_types[0] if self._is_gap else receptor_type
            super().__init__(pre, post, connector, synapse_type, source, wanted, space or Space(), label)
        except errors.ConnectionError as error:
            raise self._refusal(str(error)) from None
        self.receptor_type = GAP_RECEPTOR if self._is_gap else self.receptor_type
        self._check_ends()
        # What a user's own connector has given so far.
        self.collected: list[tuple] | None = None
        self.name, self.modified = f"projection {len(state.projections)}", False
        self.signature = None
        if isinstance(connector, ConvolutionConnector):
            self.bundles = [self._convolve(connector, receptor_type in (None, "default"))]
        else:
            self.bundles = self._connect(connector)
        self._count_totals()
        state.projections.append(self)
        state.stale = True

    def _refusal(self, problem: str) -> Exception:
        return errors.ConnectionError(f"{self.title}: {problem.rstrip('.')}.")

    def _check_ends(self) -> None:
        if self._connector.location_selector is not None or self.source not in (None, "source_section.gap"):
            raise errors.NoModelAvailableError(f"{self.title}: {NO_COMPARTMENTS}")
        sides = [*pieces_of(self.pre), *pieces_of(self.post)]
        if any(side._simulator is not self._simulator for side in sides):
            raise self._refusal("its cells were made before the last setup()")
        if self._is_gap and not all("v" in side.root.group.variables for side in sides):
            raise self._refusal("gap junctions join cells that have a potential, v")
        if self.receptor_type == GAP_RECEPTOR and not self._is_gap:
            raise self._refusal(f"only an ElectricalSynapse reaches {GAP_RECEPTOR}")
        if not (
            self._is_gap
            or isinstance(self.synapse_type, synapses.StaticSynapse)
            or hasattr(self.synapse_type, "learning")
        ):
            raise errors.NoModelAvailableError(
                f"{self.title}: {type(self.synapse_type).__name__} is not a synapse type of isocortex.pynn."
            )

    def _convolve(self, connector: ConvolutionConnector, by_sign: bool) -> Bundle:
        space, one = self.synapse_type.parameter_space, np.zeros(1, int)
        if (
            not isinstance(self.synapse_type, synapses.StaticSynapse)
            or not space.is_homogeneous
            or space["weight"].base_value
        ):
            raise self._refusal("a convolution takes a StaticSynapse with one delay, and its weights from the kernel")
        delay = self._checked({"delay": per_synapse(space["delay"], self, one, one)})["delay"]
        return KernelBundle(self, connector, delay, by_sign, self.name)

    def _connect(self, connector: Any) -> list[Bundle]:
        sides = [pieces_of(side) for side in (self.pre, self.post)]
        offsets = [np.cumsum([0, *(piece.size for piece in side)]).tolist() for side in sides]
        narrow = self._state.dtype != np.float64 and type(self.synapse_type) is StaticSynapse
        # Current flows both ways through a gap junction, so every rank keeps them all.
        ranks = World() if self._is_gap else world()
        parts = [
            Part(pre, post, (before, after), Rows(pre.root.size, post.root.size, narrow, ranks))
            for pre, before in zip(sides[0], offsets[0], strict=False)
            for post, after in zip(sides[1], offsets[1], strict=False)
        ]
        owned = np.concatenate([piece.owned for piece in sides[1]]) | self._is_gap
        self.stripes = Stripes(owned, dict(self.synapse_type.parameter_space.items()), is_divisible(connector))
        world().each(f"making {self.name}", lambda: self._draw(connector, parts, None if owned.all() else owned))
        del self.stripes
        kind = GapBundle if self._is_gap else PlasticBundle if hasattr(self.synapse_type, "learning") else StaticBundle
        for part in parts:
            part.rows.finish(part.post.indices)
        bundles: list[Bundle] = []

        def make_bundles() -> None:
            for number, part in enumerate(part for part in parts if part.rows.total):
                bundles.append(kind(self, *part, f"{self.name}.{number}"))

        world().each(f"making {self.name}", make_bundles)
        return bundles

    def _draw(self, connector: Any, parts: list[Part], owned: np.ndarray | None) -> None:
        tell = connector.callback if is_standard(connector) else None
        for sources, targets, given, stripe in pairs_of(connector, self):
            if not len(sources):
                continue
            lazy = {name: value for name, value in self.stripes.parameters(stripe).items() if name not in given}
            columns = self._checked({name: per_synapse(v, self, sources, targets) for name, v in lazy.items()} | given)
            for pre, post, (before, after), rows in parts:
                kept: Any = True if owned is None else owned[targets]
                if len(parts) > 1:
                    kept &= (sources >= before) & (sources < before + pre.size)
                    kept &= (targets >= after) & (targets < after + post.size)
                kept = slice(None) if np.all(kept) else kept
                own = {name: values[kept] if np.ndim(values) else values for name, values in columns.items()}
                cells = _in_root(pre, sources[kept], before), _in_root(post, targets[kept], after)
                rows.extend(*cells, own.pop("delay", 1), own)
            if tell and (done := (stripe + (sources[-1] + 1) / self.pre.size) / len(self.stripes.all)) < 1:
                tell(done)
        if tell:
            tell(1.0)

    def _convergent_connect(
        self, presynaptic_indices: Any, postsynaptic_index: int, location_selector: Any = None, **given: Any
    ) -> None:
        if self.collected is None:
            raise self._refusal("synapses cannot be added once it is made")
        self.collected.append((np.atleast_1d(presynaptic_indices), postsynaptic_index, given))

    def check_weights(self, weights: Any) -> None:
        if not self._connector.safe or not np.size(weights):
            return
        if self._is_gap or self.post.conductance_based or self.receptor_type in base.excitatory_receptor_types:
            if np.min(weights) < 0:
                raise self._refusal(
                    f"weights must be positive for conductances and excitatory currents, not {np.min(weights):g}"
                )
        elif self.receptor_type in base.inhibitory_receptor_types and np.max(weights) > 0:
            raise self._refusal(f"weights must be negative for inhibitory currents, not {np.max(weights):g}")

    def _checked(self, columns: dict[str, Any]) -> dict[str, Any]:
        """The same columns, with delays in steps."""
        check_ranges(columns, self.title, not isinstance(self.synapse_type, OwnSynapseType))
        if "weight" in columns:
            self.check_weights(columns["weight"])
        if not np.size(columns.get("delay", ())):
            return columns
        dt, (least, most), tolerance = self._state.dt, self._state.delay_range, simulator.GRID_TOLERANCE
        low, high = np.min(columns["delay"]), np.max(columns["delay"])
        if low < dt * (1 - tolerance):
            raise self._refusal(f"a delay of {low:g} ms is below the time step, {dt:g} ms")
        if least is not None and low < least - dt / 2:
            raise self._refusal(f"a delay of {low:g} ms is below min_delay, {least:g} ms")
        if high > (limit := min(most or np.inf, LONGEST_DELAY_STEPS * dt)) + dt / 2:
            raise self._refusal(f"a delay of {high:g} ms is above the longest allowed, {limit:g} ms")
        steps = columns["delay"] * (1 / dt) + (0.5 + tolerance)
        return columns | {"delay": steps.astype(np.int32) if np.ndim(steps) else int(steps)}

    def _count_totals(self) -> None:
        """For compensatory rules: each cell's summed weight in this projection, now and after a reset."""
        if not hasattr(self.synapse_type, "compensate"):
            return
        sharing: dict[Any, list[Any]] = {}
        for bundle in self.bundles:
            sharing.setdefault((bundle.pre if self.synapse_type.compensate == "pre" else bundle.post).root, []).append(
                bundle
            )
        for population, bundles in sharing.items():
            if len({bundle.post.root for bundle in bundles}) > 1:
                raise self._refusal("with compensate='pre', the targets must be in one population")
            if bundles[0].by_source and np.count_nonzero(np.diff(bundles[0].post.root.group.op.cuts)) > 1:
                raise self._refusal(f"with compensate='pre', the targets must be on one rank: at most {GROUP} cells")
            totals = bundles[0].totals or Variable(
                population.size, np.zeros(population.size), name=f"{bundles[0].name}/totals"
            )
            initial, now = np.zeros((2, population.size))
            for bundle in bundles:
                bundle.totals = totals
                np.add.at(initial, bundle.totalled_cells(), bundle.rows.columns["weight"])
                np.add.at(now, bundle.totalled_cells(), bundle.read("weight"))
            self._state.write(totals, initial)
            self._state.current(totals)[...] = now

    def delay_steps(self) -> list[int]:
        return [steps for bundle in self.bundles for steps in bundle.delay_steps()]

    def add_to(self, plan: Plan) -> None:
        if self.signature is None:
            self.signature = signature(*(values for bundle in self.bundles for values in bundle.sample()))
        for bundle in self.bundles:
            bundle.add_to(plan)

    def restart(self) -> None:
        for bundle in self.bundles:
            bundle.restart()


def _label(cells: Any) -> str:
    return str(getattr(cells, "label", "?"))


def _in_root(piece: Any, cells: np.ndarray, offset: int) -> np.ndarray:
    cells = cells - offset if offset else cells
    return cells if piece is piece.root else piece.indices[cells]
