"""Users' own neuron type, process, learning rule and stateful node, and a network that has them all."""

import nengo
import numpy as np
from nengo.builder import Builder, Operator


class Leaky(nengo.RectifiedLinear):
    state = {"trace": nengo.dists.Uniform(0, 1)}  # noqa: RUF012

    def rates(self, x, gain, bias):
        return np.maximum(self.current(x, gain, bias), 0)

    def step(self, dt, J, output, trace):
        trace += 0.2 * (np.maximum(J, 0) - trace)
        output[...] = trace


class Wander(nengo.Process):
    def make_state(self, shape_in, shape_out, dt, dtype=None):
        return {"position": np.zeros(shape_out)}

    def make_step(self, shape_in, shape_out, dt, rng, state):
        def step(t):
            state["position"][...] += 0.05 * rng.normal(size=shape_out)
            return state["position"]

        return step


class Forget(nengo.learning_rules.LearningRuleType):
    modifies, probeable = "decoders", ("delta",)


class SimForget(Operator):
    def __init__(self, weights, delta):
        super().__init__()
        self.reads, self.updates, self.sets, self.incs = [weights], [delta], [], []

    def make_step(self, signals, dt, rng):
        weights, delta = signals[self.reads[0]], signals[self.updates[0]]

        def step():
            delta[...] = -dt * weights

        return step


@Builder.register(Forget)
def build_forget(model, forget, rule):
    model.add_op(SimForget(model.sig[rule.connection]["weights"], model.sig[rule]["delta"]))


class Total:
    def __init__(self):
        self.total = np.zeros(1)

    def __call__(self, t, x):
        self.total = self.total + 0.01 * x
        return self.total

    def get_state(self):
        return {"total": self.total}

    def set_state(self, state):
        self.total = state["total"]


def custom_network(seed=0):
    with nengo.Network(seed=seed) as network:
        leaky, plain = nengo.Ensemble(40, 1, neuron_type=Leaky()), nengo.Ensemble(40, 1, neuron_type=nengo.LIFRate())
        total = nengo.Node(Total(), size_in=1, size_out=1)
        nengo.Connection(nengo.Node(Wander(seed=1), size_out=1), leaky)
        forgetting = nengo.Connection(leaky, plain, learning_rule_type=Forget())
        nengo.Connection(plain, total)
        for target in (total, leaky, forgetting.learning_rule):
            nengo.Probe(target)
        nengo.Probe(leaky.neurons, "trace")
        nengo.Probe(forgetting, "weights")
    return network
