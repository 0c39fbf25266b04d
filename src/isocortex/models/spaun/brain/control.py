"""Motor control: an operational-space controller in spiking neurons, and a cerebellum that learns outside forces."""

import nengo
import numpy as np
from scipy import linalg

from isocortex.models.spaun import arm
from isocortex.models.spaun.brain.algebra import Products
from isocortex.models.spaun.brain.areas import Area
from isocortex.models.spaun.brain.parts import FAST, RATES, USUAL, Array, Signal, filtered, link, total

# Of the hand, and of the one movement of the joints that leaves the hand in place.
STIFFNESS, DAMPING = 780.0, 38.0
POSTURE_STIFFNESS, POSTURE_DAMPING = 100.0, 20.0
# The ranges of the hand's place, speed and acceleration in half-heights, and of the joints' angles in radians.
REACH, SPEED, ACCELERATION, BEND = 1.8, 20.0, 800.0, 0.45
MUSCLE_SYNAPSE, ERROR_SYNAPSE = 0.003, 0.02
LEARNING_RATE = 2.5e-3


def torque_map(bends: np.ndarray) -> np.ndarray:
    """The torques that give the hand a unit acceleration along x and along y: J^T (J M^-1 J^T)^-1."""
    joints = arm.RESTING_JOINTS + bends
    jacobian = arm.jacobian(joints)
    return arm.HALF_HEIGHT * jacobian.T @ np.linalg.inv(jacobian @ np.linalg.solve(arm.mass_matrix(joints), jacobian.T))


class Control(nengo.Network):
    def __init__(self, target: Signal, senses: Signal) -> None:
        super().__init__(label="control")
        hand, velocity = senses[arm.HAND], senses[arm.HAND_VELOCITY]
        with self:
            with Area("M1"):
                wanted = Array("acceleration", 2, 1000, ACCELERATION, synapse=FAST)
                wanted.fed(target, STIFFNESS).fed(hand, -STIFFNESS).fed(velocity, -DAMPING)
                command = total((wanted.output, 1), size=2)
                torques = total(*self._torques(command, senses), self._posture(senses), size=3)
            self.torques = filtered(torques, MUSCLE_SYNAPSE)
            with Area("cerebellum"):
                state = nengo.Ensemble(1000, 4, max_rates=RATES)
                link(hand, state[:2], 1 / REACH)
                link(velocity, state[2:], 1 / SPEED)
                rule = nengo.PES(LEARNING_RATE, pre_synapse=ERROR_SYNAPSE + USUAL)
                learned = link(state, command, np.zeros((2, 4)), learning_rule_type=rule)
                # The hand's acceleration, as the change in its velocity, less the acceleration that was wanted.
                surprise = Array("surprise", 2, 300, ACCELERATION / 2)
                surprise.fed(velocity, 1 / ERROR_SYNAPSE).fed(filtered(velocity, ERROR_SYNAPSE), -1 / ERROR_SYNAPSE)
                surprise.fed(filtered(filtered(wanted.output, MUSCLE_SYNAPSE), ERROR_SYNAPSE), -1)
                link(surprise.output, learned.learning_rule)

    def _torques(self, command: Signal, senses: Signal) -> list[tuple[Signal, np.ndarray]]:
        """The map at rest is a fixed weight. Its change with posture is decoded, and multiplied in."""
        at_rest = torque_map(np.zeros(3))
        scales = np.abs(at_rest).max(axis=1, keepdims=True)
        posture = nengo.Ensemble(1000, 3, BEND, max_rates=RATES)
        link(senses[arm.JOINTS], posture)
        products = Products("torques", 6, 200, (0.3, ACCELERATION), FAST)
        link(posture, products.left, function=lambda bends: ((torque_map(bends) - at_rest) / scales).ravel())
        link(command, products.right, np.tile(np.eye(2), (3, 1)))
        return [(command, at_rest), (products.output, scales * np.repeat(np.eye(3), 2, axis=1))]

    def _posture(self, senses: Signal) -> tuple[Signal, np.ndarray]:
        free = linalg.null_space(arm.jacobian(arm.RESTING_JOINTS))
        pull = Array("posture", 1, 300, 60.0)
        pull.fed(senses[arm.JOINTS], -POSTURE_STIFFNESS * free.T)
        pull.fed(senses[arm.JOINT_SPEEDS], -POSTURE_DAMPING * free.T)
        return pull.output, arm.mass_matrix(arm.RESTING_JOINTS) @ free
