import sys
from pathlib import Path

import numpy as np
import pytest
from nest_peer import IS_PEER, on_pynn_nest

if IS_PEER:
    # The peer has a stand-in for the package, and needs this part of the real one.
    vars(sys.modules["isocortex"]).update(__path__=[str(Path(__file__).parents[2] / "src/isocortex")], __spec__=None)
else:
    import isocortex.pynn as sim

from isocortex.errors import OptionError, StateError
from isocortex.models.assemblies import Association, Binding, Circuit, Clock, Module, Planner, StateMachine, Timer


def new_circuit(timestep=1.0):
    sim.setup(timestep)
    return Circuit(sim)


def driven(circuit, name, cycles):
    circuit.stimulate(assembly := circuit.assembly(name), cycles)
    return assembly


def run(circuit, cycles):
    if circuit.population is None:
        circuit.build().record("spikes")
    sim.run(cycles * circuit.cycle)
    return circuit.activity(*circuit.population.get_spikes())


@pytest.mark.parametrize("timestep", [0.1, 1.0])
def test_an_assembly_persists_until_stopped_even_with_a_cell_lost(timestep):
    circuit = new_circuit(timestep)
    held = circuit.persistent("held", driven(circuit, "go", [3]), driven(circuit, "stop", [40]))
    circuit.build().record("spikes")
    circuit.view(held)[:1].set(v_thresh=1e6)
    assert run(circuit, 60)["held"] == list(range(4, 41))


def test_gates_follow_their_truth_tables():
    circuit, cases = new_circuit(), range(16)
    a, b, c, veto = (driven(circuit, f"bit {bit}", [2 + k for k in cases if k >> bit & 1]) for bit in range(4))
    circuit.all_of("all", [a, b, c], unless=veto)
    circuit.any_of("any", [a, b, c], unless=veto)
    active = run(circuit, 20)
    assert active["all"] == [3 + 7] and active["any"] == [3 + k for k in range(1, 8)]


@pytest.mark.parametrize("seed", range(4))
def test_a_random_state_machine_follows_its_table(seed):
    rng, circuit, otherwise = np.random.default_rng(seed), new_circuit(), ["a", None][seed % 2]
    table = {(s, x): str(rng.choice(list("abcde"))) for s in "abcde" for x in "xyz" if x == "x" or rng.random() < 0.7}
    text = rng.choice(list("xyz"), 60)
    symbols = {x: driven(circuit, x, 2 + 3 * np.flatnonzero(text == x)) for x in "xyz"}
    machine = StateMachine(circuit, "m", symbols, table, "b", otherwise)
    active, state = run(circuit, 190), "b"
    for k, symbol in enumerate(text):
        state = table.get((state, symbol), otherwise or state)
        assert [name for name, assembly in machine.states.items() if 5 + 3 * k in active[assembly.name]] == [state]


def test_timers_count_and_reset():
    circuit = new_circuit()
    Timer(circuit, "third", 3, Clock(circuit, "clock", 10).phases[0], driven(circuit, "reset", [45]))
    Timer(circuit, "long", 10_000, circuit.persistent("always", on=True))
    active = run(circuit, 10_005)
    assert active["third"][:3] == [22, 72, 102] and active["long"] == [10_001]


def test_a_binding_forms_is_recalled_and_fades():
    circuit = new_circuit()
    first, second = range(2, 6), range(10, 14)
    roles = (
        driven(circuit, "subject", [*first, 60, 300]),
        driven(circuit, "object", [*second, 70, *range(400, 404), 420]),
    )
    fillers = driven(circuit, "cat", first), driven(circuit, "dog", second), driven(circuit, "fish", range(400, 404))
    Binding(circuit, roles, fillers, lifetime=500.0)
    active = run(circuit, 430)
    recalled = {filler.name: [c for c in active[filler.name] if 20 < c < 400 or c > 410] for filler in fillers}
    assert recalled == {"cat": [61], "dog": [71], "fish": [421]}


def test_an_association_lasts_through_recalls_and_can_be_relearned():
    circuit = new_circuit()
    recalls = [start + k for start in range(100, 2100, 100) for k in range(5)]
    cue = driven(circuit, "cue", [*range(2, 22), *recalls, *range(2200, 2220), 2300])
    old, new = driven(circuit, "old", range(2, 22)), driven(circuit, "new", range(2200, 2220))
    circuit.inhibit(new, old)
    memory = Association(circuit, [cue, circuit.assembly("other")], [old, new])
    active = run(circuit, 2150)
    assert memory.links() == {("cue", "old")} and {start + 1 for start in recalls[::5]} <= set(active["old"])
    active = run(circuit, 200)
    assert memory.links() == {("cue", "new")} and 2301 in active["new"] and 2301 not in active["old"]


def plan(circuit, modules, true, goals):
    """A world in which each module does as it says."""
    names = dict.fromkeys(fact for module in modules for fact in (*module.needs, *module.adds, *module.deletes))
    facts = {name: circuit.persistent(name, on=name in true) for name in names}
    wishes = {name: circuit.persistent(f"goal {name}", on=True) for name in goals}
    planner = Planner(circuit, modules, facts, wishes, Clock(circuit, "clock", 20).phases[2])
    for module in modules:
        circuit.excite(planner.chosen[module.name], [facts[fact] for fact in module.adds])
        circuit.inhibit(planner.chosen[module.name], [facts[fact] for fact in module.deletes])
    return planner


def choices(modules, true, goals):
    planner = plan(circuit := new_circuit(), modules, true, goals)
    active = run(circuit, 200)
    return [
        name for _, name in sorted((c, name) for name, chosen in planner.chosen.items() for c in active[chosen.name])
    ]


TEA = [
    Module("nap", (), ("rested",)),
    Module("fill", ("empty",), ("full",), ("empty",)),
    Module("pour away", ("full",), ("empty",), ("full",)),
    Module("boil", ("full",), ("hot",)),
    Module("brew", ("hot", "leaves"), ("tea",)),
    Module("shop", (), ("leaves",)),
]


def test_the_planner_chains_modules_and_stops_at_its_goal():
    assert choices(TEA, {"empty"}, ["tea"]) == ["shop", "fill", "boil", "brew"]
    assert choices(TEA, {"hot", "leaves"}, ["tea"]) == ["brew"]
    assert choices(TEA, {"empty"}, []) == []
    assert choices(TEA, {"leaves"}, ["tea"]) == []


def test_the_planner_prefers_serving_two_goals_and_protects_those_met():
    assert choices([Module("one", (), ("a",)), Module("both", (), ("a", "b"))], (), "ab") == ["both"]
    rash, careful = Module("rash", (), ("a",), ("b",)), Module("careful", (), ("a",))
    assert choices([rash, careful, Module("mend", (), ("b",))], "b", "ab") == ["careful"]


def tea_and_timer(backend, **options):
    backend.setup(1.0, **options)
    circuit = Circuit(backend)
    Timer(circuit, "two deeds", 2, plan(circuit, TEA, {"empty"}, ["tea"]).chosen.values())
    circuit.build().record("spikes")
    backend.run(502.0)
    return [train.magnitude.round(6).tolist() for train in circuit.population.get_data().segments[0].spiketrains]


def test_nest_fires_the_same_spikes():
    ours = tea_and_timer(sim)
    assert len(ours[-1]) == 2 and ours == on_pynn_nest(tea_and_timer)


def test_only_the_named_area_is_silenced():
    circuit = new_circuit()
    circuit.persistent("kept", on=True)
    circuit.area = "map"
    circuit.persistent("lost", on=True)
    with pytest.raises(StateError, match="built"):
        circuit.silence("map")
    circuit.build().record("spikes")
    with pytest.raises(OptionError, match="'mop'"):
        circuit.silence(["mop"])
    circuit.silence("map")
    sim.run(3 * circuit.cycle)
    assert circuit.activity(*circuit.population.get_spikes()) == {"kept": [0, 1, 2], "lost": []}


def test_mistakes_are_named():
    other, circuit = new_circuit().assembly("a"), new_circuit()
    a = circuit.assembly("a")
    for mistake, message in [
        (lambda: Circuit(sim, cycle=4.5), "whole time steps"),
        (lambda: circuit.assembly("a"), "already"),
        (lambda: circuit.excite(a, other), "another circuit"),
        (lambda: StateMachine(circuit, "m", {}, {("s", "x"): "s"}, "s"), "'x'"),
        (lambda: Planner(circuit, TEA, {}, {}, a), "'empty'"),
        (lambda: Planner(circuit, [], {}, {"tea": a}, a), "'tea'"),
    ]:
        with pytest.raises(OptionError, match=message):
            mistake()
    circuit.build()
    with pytest.raises(StateError, match="built"):
        circuit.assembly("b")
