"""A network inside `isolated` leaves the script's own alone."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import isocortex.pynn as sim


def started(timestep):
    sim.setup(timestep=timestep)
    cells = sim.Population(1, sim.IF_curr_delta(i_offset=2.0))
    cells.record("spikes")
    sim.run(30.0)
    return cells


def test_the_open_network_goes_on_as_if_alone():
    alone = started(0.1)
    sim.run(30.0)
    cells = started(0.1)
    with pytest.raises(KeyError), sim.isolated(), ThreadPoolExecutor() as pool:
        started(1.0)
        assert (sim.get_time_step(), pool.submit(sim.get_time_step).result()) == (1.0, 0.1)
        raise KeyError
    assert sim.run(30.0) == 60.0 and cells.get_spikes()[1].tolist() == alone.get_spikes()[1].tolist() != []
    assert sim.Population(1, sim.IF_curr_delta()).label == f"population{int(cells.label[10:]) + 1}"
