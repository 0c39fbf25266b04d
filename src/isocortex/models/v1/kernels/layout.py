"""Sizes, and where things lie in memory.

The sixteen lanes are one row of a subfield: eight functional columns, each with its left eye and then its right. All
have the same wiring, so a synapse is one load at a fixed offset.
"""

from isocortex.engine.native.lanes import WIDTH, Floats, Ints, Lanes, inlined, lanes_set, like, load, where

# A functional column is SIDE pixels square, and a subfield is SIDE functional columns square.
SIDE, EYES = 8, 2
SUBFIELD = SIDE * SIDE
# A functional column has an orientation column for each angle, and each of those a minicolumn in each slot.
ANGLES, SLOTS = 8, 8
# The orientations whose slots lie side by side, so that they can tell horizontal disparity.
FIRST_STEEP, LAST_STEEP = 2, 6
# A minicolumn's simple cells are antiphase pairs, in a group for each complex cell. The first is also binocular.
PAIRS, SYNAPSES, GROUPS, FINE_PAIRS, MAGNO_GROUP = 28, 8, 6, 8, 3
MAGNO_STEP, CHANNELS = 4, 3
MAGNO_SIDE = SIDE // MAGNO_STEP

# An LGN tile is (row, ganglion cell within a functional column, column, eye). It overlaps its neighbours.
HALO_ROWS, HALO_COLUMNS = 2, 3
TILE_ROWS, TILE_COLUMNS = SIDE + 2 * HALO_ROWS, SIDE + 2 * HALO_COLUMNS
FIRST_MAGNO = CHANNELS * SIDE * SIDE
GANGLIA = FIRST_MAGNO + MAGNO_SIDE**2
TILE_LINE = TILE_COLUMNS * EYES
TILE_ROW = GANGLIA * TILE_LINE

MOST_DISPARITY = 15
DISPARITIES = 2 * MOST_DISPARITY + 1
# A functional column's lateral message: its consensus on each angle, their mean, that of both eyes, the drive of its
# most driven minicolumn, and its match at each disparity.
UNTUNED, BOTH_EYES, PEAK, FIRST_MATCH = range(ANGLES, ANGLES + 4)
MESSAGE = FIRST_MATCH + DISPARITIES
# Lateral pools: three that all angles share, then ORIENTED_POOLS for each end of each angle's row of slots.
FAR_POOL, RIVAL_POOL, MATCH_POOL, FIRST_ORIENTED_POOL = range(4)
ORIENTED_POOLS = 7

# Where each field of the attractor starts, and what is read from it: presence, direction and depth.
AFFERENT, DISPARITY, LATERAL, EXPECTATION, ELEMENTS = 0, 8, 12, 20, 32
AXES = 3
LEFT_LANES = int("01" * (WIDTH // EYES), 2)


@inlined
def by_eye(left: Lanes, right: Lanes) -> Lanes:
    return where(lanes_set(LEFT_LANES), left, right)


@inlined
def other_eye(values: Floats, at: int) -> Lanes:
    """This reads one value beyond each end."""
    return by_eye(load(values, at + 1), load(values, at - 1))


@inlined
def synaptic_sum(values: Floats, offsets: Ints, weights: Floats, first: int, count: int) -> Lanes:
    total = like(0.0, values)
    for synapse in range(count):
        total += load(values, offsets[first + synapse]) * weights[first + synapse]
    return total
