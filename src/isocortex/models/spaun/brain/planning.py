"""Motor planning: turn the chosen mark into a target that moves along its path."""

import nengo
import numpy as np

from isocortex.models.spaun import handwriting, trained
from isocortex.models.spaun.brain.areas import Area
from isocortex.models.spaun.brain.parts import (
    FAST,
    Array,
    Latch,
    Sequence,
    Signal,
    Units,
    all_of,
    any_of,
    filtered,
    link,
    none_of,
    passed_while,
    total,
)
from isocortex.models.spaun.brain.storage import FEEDBACK_SYNAPSE, GatedMemory
from isocortex.models.spaun.handwriting import MARKS, POINTS
from isocortex.models.spaun.sizes import Size

# Seconds to reach the start of a stroke, and for the ramp to run along it.
REACH, STROKE = 0.16, 0.46
# The hand trails the target by about this many seconds, and the pen waits for it.
TRAILING = 0.05
# The ramp runs from 0, and releases the steps of a path between these values.
RAMP_START, RAMP_END = 0.06, 0.8
STYLE_RADIUS, STYLE_SYNAPSE = 3.0, 0.03


def _steps(paths: np.ndarray) -> np.ndarray:
    """Paths as columns: the first point, and then the step to each next one."""
    return np.diff(paths, axis=1, prepend=0).reshape(len(paths), -1).T


class Planning(nengo.Network):
    """A pulse on `write` draws the `mark`. While `copying`, it takes the style of the digit that was last seen."""

    def __init__(
        self, size: Size, mark: Signal, strobe: Signal, features: Signal, sees_digit: Signal, copying: Signal
    ) -> None:
        super().__init__(label="planning")
        with self:
            self.write = total()
            with Area("SMA"):
                starting = all_of("starting", self.write, strobe)
                movement = Sequence("movement", REACH)
                link(starting, movement.start)
                reach, drawing = movement.phases
                ramp = Array("ramp", 1, 1000, synapse=FEEDBACK_SYNAPSE, regularisation=0.02)
                speed = (RAMP_END - RAMP_START) / STROKE
                ramp.fed(ramp.output).fed(drawing, speed * FEEDBACK_SYNAPSE)
                brake = Array("brake", 1, 100).fed(ramp.output).silenced_by(drawing)
                ramp.fed(brake.output, -4)
                link(Units("done", 1, RAMP_END + 1.5 * TRAILING * speed, 8).fed(ramp.output).output, movement.stop)
                thresholds = np.linspace(RAMP_START, RAMP_END, POINTS - 1)
                ahead = Units("steps ahead", POINTS - 1, -thresholds, 6).fed(ramp.output, -np.ones((POINTS - 1, 1)))
                self.busy = any_of("busy", reach, drawing, starting)
                touching = Units("touching", 1, RAMP_START + 0.5 * TRAILING * speed, 8).fed(ramp.output).output
                lifted = none_of("lifted", drawing)
                self.pen = Units("pen", 1).persistent().fed(touching).fed(lifted, -4).output
            with Area("PM"):
                chosen = Latch("mark", MARKS)
                link(passed_while("new mark", mark, starting), chosen.proposal)
                self.mark = chosen.output
                plan = total((chosen.output, _steps(handwriting.own_paths())), size=2 * POINTS)
                self._add_style(size, plan, features, sees_digit, copying)
                start = Array("start", 2, 400, 1.4, synapse=0.01).fed(plan[:2]).open_while(self.busy)
                steps = Array("steps", 2 * POINTS - 2, 150, 0.5, synapse=0.01).fed(plan[2:]).silenced_by(lifted)
                for index in range(POINTS - 1):
                    steps.silenced_by(ahead.output[index], steps.ensembles[2 * index : 2 * index + 2])
            self.target = total((start.output, 1), (steps.output, np.tile(np.eye(2), POINTS - 1)), size=2)

    def _add_style(self, size: Size, plan: Signal, features: Signal, sees_digit: Signal, copying: Signal) -> None:
        styles = handwriting.load_styles()
        count = styles["shapes"].shape[1]
        memory = GatedMemory("style", 10 * count, size, STYLE_RADIUS, sees_digit)
        seen = total((features, styles["readout"].reshape(10 * count, -1) / trained.FULL_RATE), size=10 * count)
        link(filtered(seen, STYLE_SYNAPSE), memory.input)
        link(nengo.Node(styles["offset"].ravel()), memory.input)
        copied = passed_while("copied digit", self.mark[:10], copying)
        link(copied, plan, _steps(styles["mean"] - handwriting.own_paths()[:10]))
        for digit, shapes in enumerate(styles["shapes"]):
            style = Array(f"style of {digit}", count, 100, STYLE_RADIUS, synapse=FAST).open_while(copied[digit])
            link(style.fed(memory.output[digit * count : (digit + 1) * count]).output, plan, _steps(shapes))
