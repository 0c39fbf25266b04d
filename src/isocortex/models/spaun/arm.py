"""A planar arm of three rigid links that carries a pen. It is the body, not the brain, so it is plain physics."""

import math
from collections.abc import Sequence

import numpy as np

LENGTHS = 2.0, 1.2, 0.7
# Each link is a uniform rod. The hand is a point at the end of the last.
MASSES, HAND_MASS = (2.0, 1.2, 0.7), 1.0
# The middle of the page, and half the height of a digit.
CENTRE, HALF_HEIGHT = (-0.3, 2.5), 0.3
# The direction of the last link at rest.
RESTING_WRIST = 3.0
# The sideways force, per unit of the hand's speed, of a force field of strength 1.
FIELD = 45.0
# In radians a second. Writing needs a tenth of it; it keeps the arm of a damaged brain from spinning without bound.
TOP_SPEED = 50.0


def _couplings() -> np.ndarray:
    """With each link's angle measured from the x axis, the mass matrix is these times cos(angle i - angle j)."""
    masses, lengths = np.array(MASSES), np.array(LENGTHS)
    beyond = masses[::-1].cumsum()[::-1] - masses + HAND_MASS
    outer = np.maximum.outer(range(3), range(3))
    return np.outer(lengths, lengths) * (beyond[outer] + masses[outer] * (1 / 2 - np.eye(3) / 6))


def _resting_angles() -> np.ndarray:
    first, second, third = LENGTHS
    wrist = complex(*CENTRE) - third * np.exp(1j * RESTING_WRIST)
    shoulder = np.angle(wrist) - math.acos((first**2 + abs(wrist) ** 2 - second**2) / (2 * first * abs(wrist)))
    return np.array([shoulder, np.angle(wrist - first * np.exp(1j * shoulder)), RESTING_WRIST])


COUPLINGS, RESTING_ANGLES = _couplings(), _resting_angles()
# Joint angles are the differences between neighbouring links' angles.
LINKS_FROM_JOINTS = np.tril(np.ones((3, 3)))
RESTING_JOINTS = np.diff(RESTING_ANGLES, prepend=0)


def mass_matrix(joints: np.ndarray) -> np.ndarray:
    angles = np.cumsum(joints)
    return LINKS_FROM_JOINTS.T @ (COUPLINGS * np.cos(np.subtract.outer(angles, angles))) @ LINKS_FROM_JOINTS


def jacobian(joints: np.ndarray) -> np.ndarray:
    angles = np.cumsum(joints)
    return (np.array([-np.sin(angles), np.cos(angles)]) * LENGTHS) @ LINKS_FROM_JOINTS


class Arm:
    """Stepped by the semi-implicit Euler method, in plain floats, which at this size are faster than arrays."""

    def __init__(self, force_field: float = 0.0) -> None:
        self.force_field = force_field
        self.angles, self.speeds = tuple(RESTING_ANGLES.tolist()), (0.0, 0.0, 0.0)
        self._couplings, self._rest = COUPLINGS[np.triu_indices(3)].tolist(), RESTING_JOINTS.tolist()

    def step(self, torques: Sequence[float], dt: float) -> list[float]:
        """Give what the body senses: joint angles from rest, their speeds, and the hand's place and velocity.

        The hand is measured from the middle of the page, in half-heights of a digit.
        """
        (a, b, c), (va, vb, vc), (la, lb, lc) = self.angles, self.speeds, LENGTHS
        maa, kab, kac, mbb, kbc, mcc = self._couplings
        mab, mac, mbc = kab * math.cos(a - b), kac * math.cos(a - c), kbc * math.cos(b - c)
        sab, sac, sbc = kab * math.sin(a - b), kac * math.sin(a - c), kbc * math.sin(b - c)
        ta = torques[0] - torques[1] - sab * vb * vb - sac * vc * vc
        tb = torques[1] - torques[2] + sab * va * va - sbc * vc * vc
        tc = torques[2] + sac * va * va + sbc * vb * vb
        if self.force_field:
            # The field pushes at right angles to the hand's velocity, so it does no work.
            field = FIELD * self.force_field
            fab, fac = field * la * lb * math.sin(a - b), field * la * lc * math.sin(a - c)
            fbc = field * lb * lc * math.sin(b - c)
            ta, tb, tc = ta + fab * vb + fac * vc, tb - fab * va + fbc * vc, tc - fac * va - fbc * vb
        iaa, iab, iac = mbb * mcc - mbc * mbc, mac * mbc - mab * mcc, mab * mbc - mac * mbb
        ibb, ibc, icc = maa * mcc - mac * mac, mab * mac - maa * mbc, maa * mbb - mab * mab
        scale = dt / (maa * iaa + mab * iab + mac * iac)
        va += scale * (iaa * ta + iab * tb + iac * tc)
        vb += scale * (iab * ta + ibb * tb + ibc * tc)
        vc += scale * (iac * ta + ibc * tb + icc * tc)
        if (fastest := max(abs(va), abs(vb), abs(vc))) > TOP_SPEED:
            va, vb, vc = (speed * TOP_SPEED / fastest for speed in (va, vb, vc))
        a, b, c = a + dt * va, b + dt * vb, c + dt * vc
        self.angles, self.speeds = (a, b, c), (va, vb, vc)

        xa, xb, xc = la * math.cos(a), lb * math.cos(b), lc * math.cos(c)
        ya, yb, yc = la * math.sin(a), lb * math.sin(b), lc * math.sin(c)
        rest = self._rest
        return [
            *(a - rest[0], b - a - rest[1], c - b - rest[2], va, vb - va, vc - vb),
            (xa + xb + xc - CENTRE[0]) / HALF_HEIGHT,
            (ya + yb + yc - CENTRE[1]) / HALF_HEIGHT,
            -(ya * va + yb * vb + yc * vc) / HALF_HEIGHT,
            (xa * va + xb * vb + xc * vc) / HALF_HEIGHT,
        ]


# Where each kind of value lies in what `Arm.step` gives.
JOINTS, JOINT_SPEEDS, HAND, HAND_VELOCITY = slice(0, 3), slice(3, 6), slice(6, 8), slice(8, 10)
SENSES = 10
