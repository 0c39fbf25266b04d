"""The step loop. Each thread walks its own table of (kernel, argument block), and threads meet at barriers."""

from isocortex.engine.native.kernel import Kernel
from isocortex.engine.native.lanes import Longs, advance, call, inlined, longs_at, observe, pause, publish, ticks

# A machine's control words. The clock has a cache line to itself, since it alone changes every step.
# While WATCHED is set, Python may read or write the state of neurons, so none may be skipped.
SEED, FAULT, STOP, PAUSE, LAST_STEP, WATCHED, CLOCK, CONTROL_WORDS = 0, 1, 2, 3, 4, 5, 16, 32
# The step up to which spikes have been sent to other ranks.
LAST_SHARED = CLOCK + 1
# Faults. A positive one is the number of the operation that gave a non-finite value, counted from 1.
RAISED, NOT_FINITE = -1, -2
# A team's words, two cache lines for each writer. The leader's orders come first, then each thread's own.
LINE = 16
TICKET, STEP, TIMED = range(3)
ARRIVALS, SERVED, TABLE, LENGTH, TICKS = range(5)
# The functions that a waiting thread is given.
YIELD, SLEEP, SLEEP_ARGUMENT, RELEASE_GIL, TAKE_GIL = range(5)

SPINS_BEFORE_YIELDING = 400
SPINS_BEFORE_SLEEPING = 10_000


@inlined
def _wait(words: Longs, index: int, value: int, system: Longs, give_up: bool) -> bool:
    """Spin while the wait is short, then let other threads have the core."""
    spins = 0
    while observe(words, index) < value:
        spins += 1
        if spins < SPINS_BEFORE_YIELDING:
            pause()
        elif spins < SPINS_BEFORE_SLEEPING:
            call(system[YIELD])
        elif give_up:
            return False
        else:
            call(system[SLEEP], system[SLEEP_ARGUMENT])
    return True


@inlined
def _walk(own: Longs, step: int, scratch: int, timed: int) -> None:
    table, spent = longs_at(own[TABLE]), longs_at(own[TICKS])
    if timed:
        before = ticks()
        for entry in range(own[LENGTH]):
            call(table[2 * entry], table[2 * entry + 1], step, scratch)
            now = ticks()
            spent[entry] += now - before
            before = now
    else:
        for entry in range(own[LENGTH]):
            call(table[2 * entry], table[2 * entry + 1], step, scratch)


@inlined
def meet(team: Longs, system: Longs, thread: int, first: int, last: int) -> None:
    """Announce this thread's arrival, then wait for threads `first` to `last`."""
    arrivals = team[(thread + 1) * LINE + ARRIVALS] + 1
    publish(team, (thread + 1) * LINE + ARRIVALS, arrivals)
    for other in range(first, last + 1):
        _wait(team, (other + 1) * LINE + ARRIVALS, arrivals, system, False)


@Kernel
def barrier(step: int, scratch: int, team: Longs, system: Longs, thread: int, first: int, last: int) -> None:
    meet(team, system, thread, first, last)


@Kernel
def lead(steps: int, scratch: int, control: Longs, team: Longs, system: Longs) -> None:
    """Run up to `steps` steps. Entered holding the GIL, so that a pending exception is raised on return."""
    interpreter = call(system[RELEASE_GIL])
    first = control[CLOCK] + 1
    for step in range(first, first + steps):
        team[STEP] = step
        publish(team, TICKET, team[TICKET] + 1)
        _walk(advance(team, LINE), step, scratch, team[TIMED])
        if observe(control, FAULT):
            break
        control[CLOCK] = step
        if observe(control, STOP) or observe(control, PAUSE):
            break
    call(system[TAKE_GIL], interpreter)


@Kernel
def follow(thread: int, scratch: int, team: Longs, system: Longs) -> None:
    """Take part in each step that the leader starts. Return when none has come for a while, or one is negative."""
    own = advance(team, (thread + 1) * LINE)
    while _wait(team, TICKET, own[SERVED] + 1, system, True) and team[STEP] >= 0:
        own[SERVED] += 1
        _walk(own, team[STEP], scratch, team[TIMED])
