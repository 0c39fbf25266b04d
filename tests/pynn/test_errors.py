"""Each mistake is refused with the name of the population or projection."""

import numpy as np
import pytest
from pyNN import errors

import isocortex.pynn as sim
from isocortex.errors import DivergedError, FileError, OptionError


@pytest.fixture(autouse=True)
def _setup():
    sim.setup()


def project(kind=sim.IF_cond_exp, connector=None, receptor="excitatory", **synapse):
    cells = sim.Population(3, kind())
    connector = connector or sim.AllToAllConnector()
    return sim.Projection(cells, cells, connector, sim.StaticSynapse(**synapse), receptor_type=receptor, label="mine")


@pytest.mark.parametrize(
    "parameters",
    [
        {"cm": 0.0},
        {"tau_m": [1.0, -1.0, 1.0]},
        {"tau_refrac": -1.0},
        {"v_rest": np.nan},
        {"v_reset": 0.0},
        {"cm": [1, 2]},
    ],
)
def test_impossible_parameters(parameters):
    message = f"'mine'.*{next(iter(parameters))}"
    with pytest.raises(errors.InvalidParameterValueError, match=message):
        sim.Population(3, sim.IF_cond_exp(**parameters), label="mine")
    cells = sim.Population(3, sim.IF_cond_exp(), label="mine")
    with pytest.raises(errors.InvalidParameterValueError, match=message):
        cells.set(i_offset=1.0, **parameters)
    assert cells.get("i_offset") == 0
    sim.run(1)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda cells: cells.set(tau=1.0),
        lambda cells: cells.get("tau"),
        lambda cells: cells.initialize(u=1.0),
        lambda cells: cells.initialize(v=np.inf),
        lambda cells: cells.record("w"),
        lambda cells: cells.record("v", sampling_interval=0.25),
        lambda cells: cells.get_data(),
        lambda cells: cells.get_spikes(),
        lambda cells: cells[[]],
        lambda cells: sim.Population(1, sim.SpikeSourceArray(spike_times=[2.0, 1.0]), label="mine"),
        lambda cells: sim.Population(1, sim.SpikeSourcePoisson(rate=-1.0), label="mine"),
        lambda cells: sim.Population(0, sim.IF_cond_exp(), label="mine"),
    ],
)
def test_other_mistakes_with_a_population(mistake):
    with pytest.raises(Exception, match="population 'mine'"):
        mistake(sim.Population(3, sim.IF_cond_exp(), label="mine"))


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"delay": 0.05}, "below the time step"),
        ({"delay": "0.1 * d"}, "below the time step"),
        ({"delay": 1e12}, "above the longest"),
        ({"weight": np.nan}, "finite"),
        ({"weight": -1.0}, "positive"),
        ({"weight": -1.0, "receptor": "inhibitory"}, "positive"),
        ({"weight": -1.0, "kind": sim.IF_curr_exp}, "positive"),
        ({"weight": 1.0, "kind": sim.IF_curr_exp, "receptor": "inhibitory"}, "negative"),
        ({"weight": np.ones((2, 2))}, "shape"),
        ({"weight": np.ones(3), "receptor": None}, "shape"),
        ({"receptor": "nmda"}, "nmda"),
        ({"kind": sim.SpikeSourcePoisson}, "no input"),
        ({"connector": sim.FromListConnector([(0, 3, 1.0, 1.0)])}, "target index 3"),
        ({"connector": sim.FixedTotalNumberConnector(10, with_replacement=False)}, "only 9 pairs"),
        ({"connector": sim.ConvolutionConnector(np.ones((2, 2)), (3, 3))}, "sizes"),
    ],
)
def test_impossible_projections(options, problem):
    with pytest.raises(Exception, match=f"projection 'mine'.*{problem}"):
        project(**options)
    sim.run(1)


@pytest.mark.parametrize(
    "text",
    [
        None,
        "0 1 0.1 1.0\n0 2 0.1\n",
        "0 1 heavy 1.0\n",
        "0 1 0.1\n",
        "0.5 1 0.1 1.0\n",
        "0 7 0.1 1.0\n",
        "0 1 nan 1.0\n",
        "0 1 0.1 0.0\n",
        "# columns = ['i', 'j', 'weight']\n0 1 0.1 1.0\n",
        "# columns = ['i', 'j', 'height']\n0 1 0.1\n",
    ],
)
def test_malformed_connection_files(text, tmp_path):
    if text is not None:
        (tmp_path / "list").write_text(text)
    kinds = FileError, ValueError, errors.ConnectionError, errors.InvalidParameterValueError
    with pytest.raises(kinds, match="projection 'mine'"):
        project(connector=sim.FromFileConnector(tmp_path / "list"))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_diverging_membrane_is_named_and_a_reset_recovers(dtype):
    sim.setup(dtype=dtype)
    sim.Population(3, sim.IF_curr_exp())
    cells = sim.Population(3, sim.Izhikevich(a=-50.0), label="mine")
    with pytest.raises(DivergedError, match="population 'mine'"):
        sim.run(1000)
    sim.reset()
    cells.set(a=0.02)
    sim.run(10)


def test_cells_of_an_earlier_setup_are_refused():
    old = sim.Population(1, sim.IF_curr_exp())
    sim.setup()
    with pytest.raises(errors.ConnectionError, match="before the last setup"):
        sim.Projection(old, old, sim.AllToAllConnector())


def test_compartments_are_refused():
    cells = sim.Population(1, sim.IF_curr_exp())
    for attempt in (
        sim.MultiCompartmentNeuron,
        lambda: sim.NaChannel,
        lambda: cells.record("v", locations="soma"),
        lambda: sim.DCSource().inject_into(cells, location="dendrite"),
        lambda: project(connector=sim.AllToAllConnector(location_selector="soma")),
    ):
        with pytest.raises((errors.NoModelAvailableError, AttributeError), match="point neurons only"):
            attempt()


@pytest.mark.parametrize("options", [{"timestep": 0}, {"threads": 0}, {"dtype": "int8"}, {"rng_seed": -1}])
def test_impossible_options(options):
    with pytest.raises(OptionError):
        sim.setup(**options)
