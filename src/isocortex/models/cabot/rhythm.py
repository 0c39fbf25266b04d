"""The agent's timing. A frame of the camera lasts 25 cycles, and each stage has its place in it."""

TIME_STEP, CYCLE, CYCLES = 1.0, 4.0, 25  # ms, ms, and cycles in a frame
PERIOD = CYCLE * CYCLES / 1000

# Pixels and words come in cycle 0, which also clears the last frame's sight.
LISTEN = 4  # if no word has come by now, the sentence has ended
SEEN = 5  # colours, forms and objects are known
PLAN, LAST_CHOICE = 10, 22
RECALLED = 15  # the map has answered, if it can
