"""What the PyNN tests of numbers share. `pytest -rP` shows every error that they measure."""

import numpy as np

DT = 0.1


def within(name, error, bound):
    worst = float(np.max(np.abs(error)))
    print(f"{name}: {worst:.2g}")
    assert worst <= bound, name


def trace(population, name="v"):
    """By step and cell, beginning with the initial value."""
    return population.get_data(name).segments[-1].filter(name=name)[0].magnitude.astype(float)


def steps_of(times):
    return np.rint(np.asarray(times, float) / DT).astype(int)


def spike_steps(population):
    return [steps_of(train.magnitude).tolist() for train in population.get_data("spikes").segments[-1].spiketrains]


def random_trains(seed, count, spikes, duration):
    rng = np.random.default_rng(seed)
    return [np.sort(rng.choice(np.arange(20, round(duration / DT)), spikes, replace=False)) / 10 for _ in range(count)]


def sources(sim, trains):
    # Rounding makes pyNN.nest emit some spikes a step late, if their times lie exactly on the grid.
    early = DT / 2 if sim.__name__ == "pyNN.nest" else 0.0
    times = [[time - early for time in train] for train in trains]
    return sim.Population(len(trains), sim.SpikeSourceArray(spike_times=times))


def fresh_nest(seed=1):
    import nest

    nest.ResetKernel()
    nest.set_verbosity("M_ERROR")
    nest.set(resolution=DT, rng_seed=seed)
    return nest


def parrots(nest, trains):
    """NEST cells that fire at these times. Input on receptor 1 does not disturb them."""
    generators = nest.Create("spike_generator", len(trains))
    for generator, train in zip(generators, trains, strict=True):
        generator.spike_times = np.round(np.asarray(train) - DT, 6)
    cells = nest.Create("parrot_neuron", len(trains))
    nest.Connect(generators, cells, "one_to_one", {"delay": DT})
    return cells
