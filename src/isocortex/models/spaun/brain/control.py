"""Motor control: an operational-space controller in spiking neurons, and a cerebellum that learns outside forces."""

import nengo
import numpy as np

from isocortex.models.spaun import arm
from isocortex.models.spaun.brain.algebra import Products
from isocortex.models.spaun.brain.areas import Area
from isocortex.models.spaun.brain.parts import FAST, RATES, USUAL, Array, Signal, filtered, link, total

STIFFNESS, DAMPING = 780.0, 38.0
# The arm has one joint to spare, which keeps the last link's slant. This gives that from the joints' angles.
SLANT = np.full((1, 3), 2.0)
# The ranges of the hand's place, speed and acceleration in half-heights, and of the joints' angles in radians.
REACH, SPEED, ACCELERATION, BEND = 1.8, 20.0, 800.0, 0.6
MUSCLE_SYNAPSE, ERROR_SYNAPSE = 0.003, 0.02
LEARNING_RATE = 2.5e-3


def torque_map(bends: np.ndarray) -> np.ndarray:
    """The torques that give a unit acceleration to the hand's x, to its y, or to the slant of the last link alone."""
    joints = arm.RESTING_JOINTS + bends
    return arm.mass_matrix(joints) @ np.linalg.inv(np.vstack([arm.jacobian(joints) / arm.HALF_HEIGHT, SLANT]))


class Control(nengo.Network):
    def __init__(self, target: Signal, senses: Signal) -> None:
        super().__init__(label="control")
        hand, velocity = senses[arm.HAND], senses[arm.HAND_VELOCITY]
        with self:
            with Area("M1"):
                wanted = Array("acceleration", 3, 1000, ACCELERATION, synapse=FAST)
                for signal, weight in ((target, STIFFNESS), (hand, -STIFFNESS), (velocity, -DAMPING)):
                    link(signal, wanted.input[:2], weight)
                link(senses[arm.JOINTS], wanted.input[2], -STIFFNESS * SLANT)
                link(senses[arm.JOINT_SPEEDS], wanted.input[2], -DAMPING * SLANT)
                command = total((wanted.output, 1), size=3)
                torques = total(*self._torques(command, senses), size=3)
            self.torques = filtered(torques, MUSCLE_SYNAPSE)
            with Area("cerebellum"):
                state = nengo.Ensemble(1000, 4, max_rates=RATES)
                link(hand, state[:2], 1 / REACH)
                link(velocity, state[2:], 1 / SPEED)
                rule = nengo.PES(LEARNING_RATE, pre_synapse=ERROR_SYNAPSE + USUAL)
                learned = link(state, command[:2], np.zeros((2, 4)), learning_rule_type=rule)
                # The hand's acceleration, as the change in its velocity, less the acceleration that was wanted.
                surprise = Array("surprise", 2, 300, ACCELERATION / 2)
                surprise.fed(velocity, 1 / ERROR_SYNAPSE).fed(filtered(velocity, ERROR_SYNAPSE), -1 / ERROR_SYNAPSE)
                surprise.fed(filtered(filtered(wanted.output[:2], MUSCLE_SYNAPSE), ERROR_SYNAPSE), -1)
                link(surprise.output, learned.learning_rule)

    def _torques(self, command: Signal, senses: Signal) -> list[tuple[Signal, np.ndarray]]:
        """The map at rest is a fixed weight. Its change with posture is decoded, and multiplied in."""
        at_rest = torque_map(np.zeros(3))
        scales = np.abs(at_rest).max(axis=1, keepdims=True)
        posture = nengo.Ensemble(1000, 3, BEND, max_rates=RATES)
        link(senses[arm.JOINTS], posture)
        products = Products("torques", 9, 200, (0.3, ACCELERATION), FAST)
        link(posture, products.left, function=lambda bends: ((torque_map(bends) - at_rest) / scales).ravel())
        link(command, products.right, np.tile(np.eye(3), (3, 1)))
        return [(command, at_rest), (products.output, scales * np.repeat(np.eye(3), 3, axis=1))]
