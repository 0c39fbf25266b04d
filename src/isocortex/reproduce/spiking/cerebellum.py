"""The STDP memory cell, the spiking CMAC and remaining useful life (D11.4.4, section 4.2)."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure

import isocortex.pynn as sim
from isocortex.files.datasets import required_copy
from isocortex.files.frames import Frame
from isocortex.models.cmac import Memory, SpikingCMAC
from isocortex.models.cmac.cells import EARLIEST, STATES, TIMESTEP
from isocortex.models.rul import Histories, LifeModel, matching_histories, training_histories, true_lives
from isocortex.report.lives import draw_fleet
from isocortex.reproduce.findings import Estimate, Finding, resampled
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version

LESSONS, RECALLS, SHOWN_RECALLS = 20, 1000, 60
SINE_SAMPLES, SINE_RESOLUTION = 200, 16
# The report's network tells apart 16 values between -1 and 1.
SINE_STEP = 2 / 15
RULES = {"classical": None, "trend": "trend", "stdp": "stdp"}


def _version() -> str:
    return version("spiking", "models/cmac", "models/rul")


def _rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def cells(blocks: int) -> Callable[[Study], Finding]:
    def experiment(study: Study) -> Finding:
        targets = EARLIEST + np.arange(STATES * blocks)
        sim.setup(timestep=TIMESTEP, threads=study.threads)
        memory = Memory(sim, len(targets), blocks)
        times = np.vstack([memory.teach(targets, LESSONS), memory.recall(RECALLS)])
        is_right = np.abs(times - targets) < 0.5

        def draw(figure: Figure) -> None:
            axes, shown = figure.subplots(), times[: LESSONS + SHOWN_RECALLS]
            axes.plot(1 + np.arange(len(shown)), shown, color=OURS, linewidth=0.8)
            axes.axvline(LESSONS + 0.5, color=OTHER, linestyle=":")
            axes.set(xlabel="Trial (the reference ends at the line, and STDP goes on)", ylabel="Spike time, ms")
            axes.set_yticks(targets[:: 1 + (blocks > 1)])

        slowest = np.flatnonzero(~is_right.all(axis=1)).max(initial=-1) + 2
        drift = np.abs(times[LESSONS:] - targets).max()
        note = f"All are right from trial {slowest}, and stay within {drift:g} ms for {RECALLS:,} trials of recall."
        ours = Estimate(float(is_right[LESSONS - 1 :].all(axis=0).sum()), None, len(targets))
        measure = f"spike times learned in {LESSONS} trials and then held"
        return Finding(measure, len(targets), len(targets), ours, draw, note)

    last = EARLIEST + STATES * blocks - 1
    experiment.__doc__ = f"{'Chained STDP memory cells learn' if blocks > 1 else 'An STDP memory cell learns'} each "
    experiment.__doc__ += f"spike time from {EARLIEST} to {last} ms."
    return experiment


def sine(rule: str) -> Callable[[Study], Finding]:
    def experiment(study: Study) -> Finding:
        angles = np.linspace(0, 2 * np.pi, 200)

        def run(number: int, rng: np.random.Generator) -> Trial:
            samples = rng.uniform(0, 2 * np.pi, SINE_SAMPLES)
            model = SpikingCMAC(resolution=SINE_RESOLUTION, rule=rule, random_state=number, threads=study.threads)
            answers = model.fit(samples[:, None], np.sin(samples)).predict(angles[:, None])
            return {"samples": samples.tolist(), "answers": answers.tolist()}

        done = study.trials(f"spiking-sine-{rule}", 3, _version(), run)

        def draw(figure: Figure) -> None:
            axes = figure.subplots()
            axes.plot(angles, np.sin(angles), color=OTHER, linewidth=1, label="sine")
            axes.plot(done[0]["samples"], np.full(SINE_SAMPLES, -1.1), "|", color="grey", label="training points")
            axes.plot(angles, done[0]["answers"], ".", color=OURS, label="read from spike times")
            axes.legend()

        ours = resampled(_rms, [each["answers"] - np.sin(angles) for each in done])
        note = "The target is half a step of the 16 values that the report's network tells apart."
        return Finding("RMSE on a sine", None, round(SINE_STEP / 2, 3), ours, draw, note, at_most=True)

    experiment.__doc__ = f"The spiking CMAC learns a sine by {'STDP' if rule == 'stdp' else 'the trend rule'}."
    return experiment


def engines(fleet: str) -> tuple[Histories, Histories, np.ndarray]:
    """The training engines, the test engines and their lives, of NASA's C-MAPSS (Saxena, Goebel, Simon and Eklund)."""
    advice = "The files come from NASA's Prognostics Data Repository, each compressed with gzip."
    train, test, truth = (
        Frame(required_copy("cmapss", f"{part}_{fleet}.txt.gz", advice)) for part in ("train", "test", "RUL")
    )
    failed = training_histories(train)
    running = matching_histories(test, failed.columns)
    return failed, running, true_lives(truth, running.units)


def _predictions(study: Study, fleet: str) -> dict[str, np.ndarray]:
    def run(_: int, __: np.random.Generator) -> Trial:
        failed, running, lives = engines(fleet)
        models = {
            name: LifeModel.trained(failed, rule, None, study.seed, study.threads) for name, rule in RULES.items()
        }
        return {"true": lives.tolist()} | {name: model.predict(running).tolist() for name, model in models.items()}

    once = Study(study.folder, study.size, study.seed, 1, study.threads)
    return {name: np.array(each) for name, each in once.trials(f"spiking-{fleet}", 1, _version(), run)[0].items()}


def _finding(found: dict[str, np.ndarray], name: str, measure: str, target: float, ours: Estimate) -> Finding:
    def listed(lives: np.ndarray) -> str:
        return ", ".join(f"{each} {_rms(found[each] - lives):.2f}" for each in RULES)

    note = f"RMSE: {listed(found['true'])}. With test lives capped at 125 too: {listed(found['true'].clip(0, 125))}."
    return Finding(
        measure,
        None,
        target,
        ours,
        lambda figure: draw_fleet(figure.subplots(), found[name], found["true"]),
        note,
        True,
    )


def life(study: Study) -> Finding:
    """The classical CMAC predicts the life left in C-MAPSS's FD001 engines."""
    found = _predictions(study, "FD001")
    ours = resampled(_rms, found["classical"] - found["true"])
    return _finding(found, "classical", "RMSE in cycles, with test lives not capped", 13.0, ours)


def spiking_life(fleet: str) -> Callable[[Study], Finding]:
    def experiment(study: Study) -> Finding:
        found = _predictions(study, fleet)
        errors = np.column_stack([found["trend"], found["classical"]]) - found["true"][:, None]
        ours = resampled(lambda table: _rms(table[:, 0]) / _rms(table[:, 1]), errors)
        return _finding(found, "trend", "the spiking CMAC's RMSE over the classical one's", 1.15, ours)

    experiment.__doc__ = f"The spiking CMAC beside the classical one, on C-MAPSS's {fleet} engines."
    return experiment
