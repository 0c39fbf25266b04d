"""Projections: made in bulk, and read and changed as arrays."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pyNN import common, errors
from pyNN.space import Space
from pyNN.standardmodels import base, synapses

from isocortex.engine.checkpoint import signature
from isocortex.engine.plan import Plan, Variable
from isocortex.memory import require_memory
from isocortex.pynn import simulator
from isocortex.pynn.bundles import Bundle, GapBundle, PlasticBundle, StaticBundle
from isocortex.pynn.cell_types import NO_COMPARTMENTS
from isocortex.pynn.connectors import pairs_of
from isocortex.pynn.convolution import ConvolutionConnector, KernelBundle
from isocortex.pynn.own_types import OwnSynapseType
from isocortex.pynn.parameters import check_ranges, per_synapse
from isocortex.pynn.populations import pieces_of
from isocortex.pynn.rows import Rows
from isocortex.pynn.synapse_types import StaticSynapse

LONGEST_DELAY_STEPS = 10_000_000
GAP_RECEPTOR = "source_section.gap"
COMBINING = {"sum": np.add, "min": np.minimum, "max": np.maximum}


class Connection(common.Connection):
    """One synapse, whose parameters are attributes."""

    def __init__(self, projection: "Projection", bundle: Bundle, index: int, source: int, target: int) -> None:
        vars(self).update(_place=(projection, bundle, index), presynaptic_index=source, postsynaptic_index=target)

    def __getattr__(self, name: str) -> float:
        if name.startswith("_") or name not in self._place[1].names():
            raise AttributeError(name)
        projection, bundle, index = self._place
        return float(projection.column_of(bundle, name)[index])

    def __setattr__(self, name: str, value: float) -> None:
        projection, bundle, index = self._place
        projection.change({bundle: {name: float(value)}}, index)

    def as_tuple(self, *names: str) -> tuple:
        return tuple(getattr(self, name) for name in names)


class Projection(common.Projection):
    _static_synapse_class = StaticSynapse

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
        try:
            wanted = post.receptor_types[0] if self._is_gap else receptor_type
            super().__init__(pre, post, connector, synapse_type, source, wanted, space or Space(), label)
        except errors.ConnectionError as error:
            raise self._refusal(str(error)) from None
        self.receptor_type = GAP_RECEPTOR if self._is_gap else self.receptor_type
        self._check_ends()
        self.name, self.modified = f"projection {len(state.projections)}", False
        self.signature: tuple[float, float] | None = None
        self._read: dict[tuple, tuple[int, np.ndarray]] = {}
        if isinstance(connector, ConvolutionConnector):
            self.bundles: list[Bundle] = [self._convolve(connector, receptor_type in (None, "default"))]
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
        narrow, space = self._state.dtype != np.float64, self.synapse_type.parameter_space
        gathered = {
            (a, b): Rows(pre.root.size, post.root.size, narrow and type(self.synapse_type) is StaticSynapse)
            for a, pre in enumerate(sides[0])
            for b, post in enumerate(sides[1])
        }
        for sources, targets, given in pairs_of(connector, self):
            if not len(sources):
                continue
            columns = {
                name: per_synapse(lazy, self, sources, targets) for name, lazy in space.items() if name not in given
            }
            columns = self._checked(columns | given)
            for (a, b), rows in gathered.items():
                kept: Any = slice(None)
                if len(gathered) > 1:
                    kept = (sources >= offsets[0][a]) & (sources < offsets[0][a + 1])
                    kept &= (targets >= offsets[1][b]) & (targets < offsets[1][b + 1])
                own = {name: values[kept] if np.ndim(values) else values for name, values in columns.items()}
                cells = (
                    _in_root(sides[0][a], sources[kept], offsets[0][a]),
                    _in_root(sides[1][b], targets[kept], offsets[1][b]),
                )
                rows.extend(*cells, own.pop("delay", 1), own)
            if connector.callback and not hasattr(self, "collected"):
                connector.callback((sources[-1] + 1) / self.pre.size)
        kind = GapBundle if self._is_gap else PlasticBundle if hasattr(self.synapse_type, "learning") else StaticBundle
        bundles: list[Bundle] = []
        for (a, b), rows in gathered.items():
            if rows.size:
                pre, post = sides[0][a], sides[1][b]
                rows.finish((pre.indices[0] > pre.indices[-1], post.indices[0] > post.indices[-1]))
                bundles.append(
                    kind(self, pre, post, (offsets[0][a], offsets[1][b]), rows, f"{self.name}.{len(bundles)}")
                )
        return bundles

    def _convergent_connect(
        self, presynaptic_indices: Any, postsynaptic_index: int, location_selector: Any = None, **given: Any
    ) -> None:
        self.collected.append((np.atleast_1d(presynaptic_indices), postsynaptic_index, given))

    def check_weights(self, weights: Any) -> None:
        if not self._connector.safe:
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
        if "delay" not in columns:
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

    def __len__(self) -> int:
        return sum(map(len, self.bundles))

    def delay_steps(self) -> list[int]:
        return [steps for bundle in self.bundles for steps in bundle.delay_steps()]

    @functools.cached_property
    def _order(self) -> np.ndarray | slice:
        """From the bundles' order to that of source and then target."""
        keys = np.ravel_multi_index(self._stored_pairs(), self.shape)
        return slice(None) if (np.diff(keys) >= 0).all() else np.argsort(keys, kind="stable")

    def _stored_pairs(self) -> tuple[np.ndarray, ...]:
        require_memory(40 * len(self), f"Listing the synapses of {self.title}")
        none = np.empty(0, np.int64)
        return tuple(map(np.concatenate, zip((none, none), *(bundle.pairs() for bundle in self.bundles), strict=True)))

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        sources, targets = self._stored_pairs()
        return sources[self._order], targets[self._order]

    def _known(self, name: str) -> str:
        known = self.bundles[0].names() if self.bundles else self.synapse_type.get_parameter_names()
        if name not in known:
            raise errors.NonExistentParameterError(name, self.title, known)
        return name

    def column_of(self, bundle: Bundle, name: str) -> np.ndarray:
        """Kept until the next step or change, so that going through `connections` takes linear time."""
        moment = self._state.steps + (self._state.segment_counter << 40)
        if self._read.get((bundle, name), (-1,))[0] != moment:
            self._read[bundle, name] = moment, np.broadcast_to(bundle.read(name), len(bundle))
        return self._read[bundle, name][1]

    def _column(self, name: str) -> np.ndarray:
        parts = [np.broadcast_to(bundle.read(self._known(name)), len(bundle)) for bundle in self.bundles]
        return np.concatenate([np.empty(0), *parts])[self._order]

    def get(
        self,
        attribute_names: str | Sequence[str],
        format: str,
        gather: Any = True,
        with_address: bool = True,
        multiple_synapses: str = "sum",
    ) -> Any:
        single = isinstance(attribute_names, str)
        columns = [
            self._column(name) for name in ([attribute_names] if isinstance(attribute_names, str) else attribute_names)
        ]
        if format == "list":
            if single and not with_address:
                return columns[0].tolist()
            return list(
                zip(*(column.tolist() for column in (*(self.pairs() if with_address else ()), *columns)), strict=True)
            )
        if format != "array" or multiple_synapses not in self.MULTI_SYNAPSE_OPERATIONS:
            raise ValueError(
                f"format is 'list' or 'array', and multiple_synapses one of {list(self.MULTI_SYNAPSE_OPERATIONS)}."
            )
        require_memory(
            8.0 * len(columns) * self.pre.size * self.post.size, f"{self.title} as an array", "Use format='list'."
        )
        keys, firsts, counts = np.unique(
            np.ravel_multi_index(self.pairs(), self.shape), return_index=True, return_counts=True
        )
        arrays = [np.full(self.shape, np.nan) for _ in columns]
        for array, column in zip(arrays, columns, strict=True) if len(keys) else ():
            if multiple_synapses in COMBINING:
                array.flat[keys] = COMBINING[multiple_synapses].reduceat(column, firsts)
            else:
                array.flat[keys] = column[firsts if multiple_synapses == "first" else firsts + counts - 1]
        return arrays[0] if single else arrays

    def set(self, **attributes: Any) -> None:
        """A list gives one value for each synapse, or for each connected pair, in the order of `get`."""
        if "kernel" in attributes and isinstance(self.bundles[0], KernelBundle):
            self.bundles[0].set_kernel(attributes.pop("kernel"))
            self.modified, self._read = True, {}
        changes: dict[Bundle, dict[str, Any]] = {bundle: {} for bundle in self.bundles}
        for name, value in attributes.items():
            if np.ndim(value) == 1 if isinstance(value, list | tuple | np.ndarray) else False:
                parts: list[Any] = np.split(
                    self._as_stored(np.asarray(value, float)), np.cumsum(list(map(len, self.bundles)))[:-1]
                )
            elif isinstance(value, int | float):
                parts = [float(value)] * len(self.bundles)
            else:
                parts = [per_synapse(value, self, *bundle.pairs()) for bundle in self.bundles]
            for columns, values in zip(changes.values(), parts, strict=False):
                columns[name] = values
        self.change(changes)

    def _as_stored(self, values: np.ndarray) -> np.ndarray:
        if len(values) != len(self):
            keys, which = np.unique(np.ravel_multi_index(self.pairs(), self.shape), return_inverse=True)
            if len(values) != len(keys):
                raise errors.InvalidDimensionsError(f"{self.title} has {len(self)} synapses, not {len(values)}.")
            values = values[which]
        stored = np.empty(len(self))
        stored[self._order] = values
        return stored

    def change(self, changes: dict[Bundle, dict[str, Any]], where: int | None = None) -> None:
        """All is checked before anything changes."""
        checked = {
            bundle: self._checked({self._known(name): v for name, v in columns.items()})
            for bundle, columns in changes.items()
        }
        for bundle, columns in checked.items():
            given = self.synapse_type.get_parameter_names()
            bundle.check(
                {name: bundle.changed(name, values, where) for name, values in columns.items() if name in given}
            )
        for bundle, columns in checked.items():
            for name, values in columns.items():
                bundle.assign(name, values, where)
        self.modified, self._read = self.modified or self.signature is not None, {}
        self._count_totals()

    def initialize(self, **initial_values: Any) -> None:
        self.set(**initial_values)
        self.initial_values.update(initial_values)

    @property
    def connections(self) -> "Projection":
        return self

    def __iter__(self) -> Iterator[Connection]:
        return self._connections(np.arange(len(self)))

    def __getitem__(self, index: int | slice) -> Any:
        positions = np.atleast_1d(np.arange(len(self))[index])
        return list(self._connections(positions)) if isinstance(index, slice) else next(self._connections(positions))

    def _connections(self, positions: np.ndarray) -> Iterator[Connection]:
        (sources, targets), stored = self.pairs(), np.arange(len(self))[self._order][positions]
        ends = np.cumsum([0, *map(len, self.bundles)])
        for position, place, which in zip(positions, stored, np.searchsorted(ends, stored, "right") - 1, strict=True):
            yield Connection(
                self, self.bundles[which], int(place - ends[which]), int(sources[position]), int(targets[position])
            )

    def add_to(self, plan: Plan) -> None:
        if self.signature is None:
            self.signature = signature(*(values for bundle in self.bundles for values in bundle.sample()))
        for bundle in self.bundles:
            bundle.add_to(plan)

    def restart(self) -> None:
        self._read = {}
        for bundle in self.bundles:
            bundle.restart()


def _label(cells: Any) -> str:
    return str(getattr(cells, "label", "?"))


def _in_root(piece: Any, cells: np.ndarray, offset: int) -> np.ndarray:
    cells = cells - offset if offset else cells
    return cells if piece is piece.root else piece.indices[cells]
