import gymnasium
import nengo
import numpy as np
import pytest

import isocortex.pynn as sim
from isocortex.errors import OptionError, StateError
from isocortex.models.bridge import Loop, NengoBrain, PyNNBrain, SpikeInput, SpikeOutput, loop


class Echo(gymnasium.Env):
    """Shows a number, and rewards the same number as the action."""

    observation_space = action_space = gymnasium.spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.left, self.shown = 20, self.np_random.integers(4)
        return self.shown, {}

    def step(self, action):
        reward, self.left, self.shown = action == self.shown, self.left - 1, self.np_random.integers(4)
        return self.shown, reward, not self.left, False, {}


class Standard:
    """A population as other backends have it."""

    def __init__(self, population):
        for name in ("size", "set", "record", "get_data", "_simulator"):
            setattr(self, name, getattr(population, name))


def relay(period=0.005, wrap=lambda population: population):
    sim.setup(timestep=1.0)
    sources, cells = sim.Population(4, sim.SpikeSourceArray()), sim.Population(4, sim.IF_curr_delta())
    sim.Projection(sources, cells, sim.OneToOneConnector(), sim.StaticSynapse(weight=30.0))
    eye, hand = SpikeInput(sim, wrap(sources)), SpikeOutput(wrap(cells))
    return PyNNBrain(sim, lambda shown, reward: eye.send([shown]), lambda: hand.counts().argmax(), period)


@pytest.mark.parametrize("wrap", [lambda population: population, Standard])
def test_pynn_answers_each_observation_within_its_period(wrap):
    running = Loop(Echo(), relay(wrap=wrap))
    for seed in (1, 2):
        steps = list(running.episode(seed))
        assert [step.reward for step in steps] == [1.0] * 20
        assert steps[-1].time == pytest.approx(0.1) and sim.get_current_time() == 100
    assert len(list(running.episode(3, max_steps=4, keep_brain=True))) == 4 and sim.get_current_time() == 120


def test_outputs_that_share_a_population_each_get_their_spikes():
    sim.setup(timestep=1.0)
    sources, cells = sim.Population(4, sim.SpikeSourceArray()), sim.Population(4, sim.IF_curr_delta())
    sim.Projection(sources, cells, sim.OneToOneConnector(), sim.StaticSynapse(weight=30.0))
    eye, outputs = SpikeInput(sim, sources), [SpikeOutput(part) for part in (cells[:2], cells[1:][1:], cells)]
    for sent, counts in [([0, 3], [1, 0, 0, 1]), ([], [0, 0, 0, 0]), (2, [0, 0, 1, 0])]:
        eye.send(sent)
        sim.run(5.0)
        assert [output.counts().tolist() for output in outputs] == [counts[:2], counts[2:], counts]
    eye.send([3])
    sim.run(5.0)
    outputs[0].counts()
    sim.reset()
    eye.send([2])
    sim.run(5.0)
    assert outputs[1].counts().tolist() == [1, 0]
    for wrong in ([4], [-1], [0.5], [True, False, True, False]):
        with pytest.raises(OptionError, match="from 0 to 3"):
            SpikeInput(sim, Standard(sources)).send(wrong)


@pytest.mark.parametrize(
    ("name", "given", "taken"),
    [("Pendulum-v1", np.array([0.5]), [0.5]), ("Pendulum-v1", 0.5, [0.5]), ("CartPole-v1", np.True_, 1)],
)
def test_an_action_of_another_type_is_converted(name, given, taken):
    running = Loop(gymnasium.make(name), PyNNBrain(relay().sim, lambda *_: None, lambda: given, 0.001))
    (step,) = running.episode(0, 1)
    assert np.array_equal(step.action, taken) and running.environment.action_space.contains(step.action)
    running.brain.act = lambda: 2.5
    with pytest.raises(OptionError, match=r"action 2\.5"):
        running.step()


def test_nengo_acts_as_on_its_own_simulator():
    with nengo.Network(seed=0) as network:
        cells = nengo.Ensemble(100, 3, radius=2, seed=1)
        torque = nengo.Node(size_in=1)
        nengo.Connection(cells, torque, transform=[[0, -0.5, -0.1]])
    actions = []
    for simulator in (None, nengo.Simulator):
        with NengoBrain(network, cells, torque, 0.05, simulator=simulator) as brain:
            actions.append([step.action for step in Loop(gymnasium.make("Pendulum-v1"), brain).episode(0, 10)])
    assert np.ptp(actions[0]) > 0.05 and np.allclose(*actions, atol=0.01)
    assert len(network.all_nodes) == 1


def test_pacing_neither_drifts_nor_races_after_a_pause(monkeypatch):
    class Clock:
        now = 0.0

        def perf_counter(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds + 0.001

    monkeypatch.setattr(loop, "time", clock := Clock())
    running = Loop(Echo(), relay(), pace=0.5)
    list(running.episode(0, 10))
    assert clock.now == pytest.approx(0.101) and running.late == 0
    clock.now = 5.0
    running.step()
    assert clock.now == pytest.approx(5.011)
    clock.now += 0.015
    running.step()
    assert running.late == 1


def test_mistakes_are_named():
    with pytest.raises(OptionError, match="multiple"):
        relay(period=0.0025)
    running = Loop(Echo(), relay())
    with pytest.raises(StateError, match="reset"):
        running.step()
    running.brain.act = lambda: 7
    with pytest.raises(OptionError, match="Discrete"):
        list(running.episode())
    sim.setup()
    with pytest.raises(OptionError, match="replaced"):
        running.reset()
