"""Clocks, timers and finite-state machines."""

from collections.abc import Mapping

from isocortex.checks import whole
from isocortex.errors import OptionError
from isocortex.models.assemblies.circuit import Assembly, Circuit, Group, each

# Whatever an integrating cell holds, this fires it, and so returns it to rest.
FLUSH = 1000.0
MOST_TICKS = 10_000


class Clock:
    """A ring of assemblies. `phases[k]` fires in cycles k, k + period, and so on."""

    def __init__(self, circuit: Circuit, name: str, period: int) -> None:
        self.phases = [
            circuit.assembly(f"{name} {k}", on=k == 0) for k in range(whole("period", period, 1, MOST_TICKS))
        ]
        for k, phase in enumerate(self.phases):
            circuit.excite(self.phases[k - 1], phase)


class Timer:
    """`expired` fires two cycles after every `ticks`-th firing of `counted`. `reset` begins the count again.

    To time an interval, count a persistent assembly, which fires once a cycle.
    """

    def __init__(self, circuit: Circuit, name: str, ticks: int, counted: Group, reset: Group = ()) -> None:
        count, reset = circuit.assembly(f"{name}: count", integrating=True), each(reset)
        circuit.connect(counted, count, 1 / (whole("ticks", ticks, 1, MOST_TICKS) - 1 / 2))
        circuit.connect(reset, count, FLUSH)
        self.expired = circuit.any_of(name, count)
        circuit.inhibit(reset, self.expired, cycles=2)


class StateMachine:
    """One persistent assembly for each state. `transitions` maps a state and a symbol to the next state.

    A symbol is an assembly that fires for one cycle, at least three cycles after the one before. `taken[state, symbol]`
    fires in the next cycle, and the new state from the cycle after. A symbol with no transition leads to the state
    `otherwise`, a cycle later, or is ignored if there is none.
    """

    def __init__(
        self,
        circuit: Circuit,
        name: str,
        symbols: Mapping[str, Assembly],
        transitions: Mapping[tuple[str, str], str],
        initial: str,
        otherwise: str | None = None,
    ) -> None:
        if unknown := {symbol for _, symbol in transitions} - symbols.keys():
            raise OptionError(f"The transitions of {name!r} use symbols that have no assembly: {sorted(unknown)}.")
        names = [initial, *(state for state, _ in transitions), *transitions.values(), otherwise or initial]
        self.states = {
            state: circuit.persistent(f"{name}: {state}", on=state == initial) for state in dict.fromkeys(names)
        }
        self.taken: dict[tuple[str, str], Assembly] = {}
        for (state, symbol), following in transitions.items():
            taken = circuit.all_of(f"{name}: {state} + {symbol}", [self.states[state], symbols[symbol]])
            self.taken[state, symbol] = taken
            if following != state:
                circuit.excite(taken, self.states[following])
                circuit.inhibit(taken, self.states[state])
        if otherwise is not None:
            unexpected = circuit.any_of(f"{name}: unexpected symbol", (), unless=self.taken.values())
            circuit.excite(symbols.values(), unexpected, cycles=2)
            circuit.excite(unexpected, self.states[otherwise])
            circuit.inhibit(unexpected, [assembly for state, assembly in self.states.items() if state != otherwise])
