import nengo
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from isocortex.models.spaun import arm, sights, trained
from isocortex.models.spaun.brain.algebra import CONCEPT, Binding, normaliser
from isocortex.models.spaun.brain.parts import link
from isocortex.models.spaun.brain.storage import Register
from isocortex.models.spaun.brain.vision import Vision
from isocortex.models.spaun.handwriting import MARKS, own_paths, pixel_places
from isocortex.models.spaun.reading import read_stroke
from isocortex.models.spaun.sizes import SIZES
from isocortex.models.spaun.training.styles import fitted_path
from isocortex.models.spaun.vocabulary import Vocabulary, binding_with, real, similarity_to
from isocortex.nengo import Simulator

SMALL = SIZES["small"]


def kinetic_energy(joints, speeds):
    """From the velocities of points along the rods, which Simpson's rule integrates exactly."""
    energy, base = 0.0, 0j
    for angle, spin, length, mass in zip(joints.cumsum(), speeds.cumsum(), arm.LENGTHS, arm.MASSES, strict=True):
        along = base + 1j * spin * length * np.exp(1j * angle) * np.array([0, 0.5, 1])
        energy, base = energy + mass * np.abs(along) ** 2 @ [1, 4, 1] / 12, along[-1]
    return energy + arm.HAND_MASS * abs(base) ** 2 / 2


def test_the_mass_matrix_gives_the_kinetic_energy_of_the_rods():
    for joints, speeds in np.random.default_rng(0).normal(size=(20, 2, 3)):
        assert speeds @ arm.mass_matrix(joints) @ speeds / 2 == pytest.approx(kinetic_energy(joints, speeds))


@pytest.mark.parametrize("field", [0, 1])
def test_the_arm_follows_lagranges_equations(field):
    torques = np.array([30.0, -10.0, 4.0])

    def slope(_, state):
        joints, speeds = state[:3], state[3:]
        turns = np.array([arm.mass_matrix(joints + h) - arm.mass_matrix(joints - h) for h in 1e-6 * np.eye(3)]) / 2e-6
        inertial = np.einsum("kij,k,j->i", turns, speeds, speeds) - np.einsum("kij,i,j->k", turns, speeds, speeds) / 2
        across, along = arm.jacobian(joints) @ speeds
        pushed = arm.jacobian(joints).T @ (field * arm.FIELD * np.array([-along, across]))
        return [*speeds, *np.linalg.solve(arm.mass_matrix(joints), torques + pushed - inertial)]

    exact = solve_ivp(slope, (0, 0.4), [*arm.RESTING_JOINTS, 0, 0, 0], rtol=1e-9, atol=1e-9).y[:, -1]
    body = arm.Arm(field)
    senses = np.array([body.step(torques, 1e-5) for _ in range(40_000)])
    assert np.abs(senses[-1, arm.JOINTS]).max() > 0.2
    assert np.allclose(senses[-1, :6], exact - [*arm.RESTING_JOINTS, 0, 0, 0], atol=5e-3)
    assert np.allclose(senses[0, arm.HAND], 0, atol=1e-6)
    assert np.allclose(senses[:, arm.HAND_VELOCITY].sum(axis=0) * 1e-5, senses[-1, arm.HAND], atol=1e-3)


def test_binding_is_circular_convolution_in_another_basis():
    vocabulary = Vocabulary(96, 0)
    first, second = (np.fft.irfft([0, *concept, 0]) for concept in (vocabulary.digits[3], vocabulary.add))
    convolved = [first @ np.roll(second[::-1], shift + 1) for shift in range(len(first))]
    assert np.allclose(real(np.fft.rfft(convolved)[1:-1]), binding_with(vocabulary.add) @ real(vocabulary.digits[3]))
    assert np.allclose(np.fft.rfft(convolved)[1:-1], vocabulary.digits[4])


@pytest.mark.parametrize(("size", "seed"), [("small", 0), ("small", 1), ("small", 2), ("full", 0)])
def test_items_at_positions_are_unlike_each_other(size, seed):
    vocabulary = Vocabulary(SIZES[size].dimensions, seed)
    items = (vocabulary.positions[:, None] * vocabulary.digits).reshape(100, -1)
    assert np.abs(similarity_to(items) @ real(items).T - np.eye(100)).max() < 0.2


def test_neurons_bind_and_a_register_keeps_the_result():
    vocabulary = Vocabulary(SMALL.dimensions, 0)
    with nengo.Network(seed=0) as network:
        pulse = nengo.Node(lambda t: 0.05 < t < 0.15)
        binding, register = Binding("", SMALL, (CONCEPT, CONCEPT), pulse), Register("", SMALL, CONCEPT, pulse)
        link(nengo.Node(real(vocabulary.digits[3])), binding.left)
        link(nengo.Node(real(vocabulary.add)), binding.right)
        link(binding.output, register.input)
        link(pulse, register.write)
        probe = nengo.Probe(register.output, synapse=0.02)
    with Simulator(network) as simulator:
        simulator.run(2)
    similarities = simulator.data[probe] @ similarity_to(vocabulary.digits).T
    assert np.abs(similarities[:150]).max() < 0.1
    assert np.allclose(similarities[-1], np.eye(10)[4], atol=0.25)


def test_parts_work_on_the_reference_simulator():
    with nengo.Network(seed=0) as network:
        vision, phases = Vision(nengo.Node(sights.typed("K").ravel())), normaliser("", SMALL._replace(dimensions=8))
        link(nengo.Node(nengo.processes.Piecewise({0.05: 1})), vision.attending)
        phases.fed(nengo.Node([1.5, 0, -0.9, 0, 0, 0.7, 1.2, -1.8]))
        symbols, unitary = (nengo.Probe(signal, synapse=0.01) for signal in (vision.symbols, phases.output))
    with nengo.Simulator(network) as simulator:
        simulator.run(0.13)
    assert np.flatnonzero(simulator.data[symbols][-1] > 0.5).tolist() == [sights.SYMBOLS.index("K")]
    assert np.allclose(simulator.data[unitary][-30:].mean(axis=0), [1, 0, -0.6, 0, 0, 1, 0.8, -1], atol=0.15)


def test_the_training_curve_is_the_lif_rate():
    drive = np.linspace(0.2, 4, 50)
    rates = nengo.LIF(trained.TAU_RC, trained.TAU_REF).rates(drive, trained.GAIN, trained.RESTING_CURRENT).ravel()
    assert np.allclose(trained.FULL_RATE * drive / (1 + trained.SATURATION * drive), rates, rtol=0.09)


def test_the_reader_reads_each_mark_and_no_blot():
    assert "".join(map(read_stroke, own_paths())) == MARKS
    assert read_stroke(0.1 * own_paths()[8]) == "?"


def test_a_path_is_fitted_to_slanted_ink():
    slanted = own_paths()[7] @ np.array([[0.7, 0], [0.3, 1]])
    ink = np.linalg.norm(pixel_places()[:, None] - slanted, axis=2).min(axis=1) < 0.14
    before, after = (np.abs(path - slanted).mean() for path in (own_paths()[7], fitted_path(1.0 * ink, own_paths()[7])))
    assert after < before / 2
