"""Sentences by authors who were not trained on, and scanned pages, with links shared by distance."""

import functools
from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from isocortex.columns import TextModel
from isocortex.errors import OptionError
from isocortex.models.reader import read
from isocortex.models.reader.smudges import KINDS
from isocortex.reproduce.findings import Estimate, Finding, resampled
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.text import scans
from isocortex.reproduce.text.bigrams import Bigrams
from isocortex.reproduce.text.books import TEST_AUTHORS, books, drawn, sentences_of, share_right, without_letters
from isocortex.reproduce.version import version

SENTENCES = 5000
# For each share of letters missing: the report's words and sentences, and our targets.
PUBLISHED, TARGETS = {0.2: (0.86, 0.24), 0.1: (0.9, 0.6)}, {0.2: (0.925, 0.63), 0.1: (0.9, 0.6)}
DAMAGES = *KINDS, "erased"


@functools.cache
def trained_model(study: Study) -> TextModel:
    return TextModel(threads=study.threads).train(books(TEST_AUTHORS, by_them=False))


def share_whole(grades: np.ndarray) -> float:
    return float(np.mean(grades[:, 0] == grades[:, 1]))


def _grades(study: Study, share: float) -> dict[str, np.ndarray]:
    def run(number: int, rng: np.random.Generator) -> Trial:
        model = trained_model(study)
        alone = SimpleNamespace(restore=lambda text: "\n".join(map(model.restore, text.split("\n"))))
        ways = {"bigrams": Bigrams(model), "one at a time": alone, "as one file": model, "as printed": model}
        grades = {}
        for name, way in ways.items():
            same = study.random(f"text-unseen-{share}", number)
            sentences = drawn(sentences_of(books(TEST_AUTHORS), name != "as printed"), SENTENCES, same)
            grades[name] = without_letters(way, sentences, share, same)
        return grades

    done = study.trials(f"text-unseen-{share}", 1, version("text", "columns"), run)
    return {name: np.array([row for each in done for row in each[name]]) for name in done[0]}


def unseen(share: float, whole: bool) -> Callable[[Study], Finding]:
    statistic, what = (share_whole, "whole sentences") if whole else (share_right, "damaged words")

    def experiment(study: Study) -> Finding:
        grades = _grades(study, share)
        shares = {name: statistic(own) for name, own in grades.items()}

        def draw(figure: Figure) -> None:
            axes = figure.subplots()
            values = [PUBLISHED[share][whole], *shares.values()]
            bars = axes.bar(["published", *shares], values, color=["grey", OTHER, OURS, OURS, OURS])
            axes.bar_label(bars, fmt="{:.1%}")
            axes.set(ylabel=f"Share of {what} restored", ylim=(0, 1.05))

        note = "; ".join(f"{name} {value:.1%}" for name, value in shares.items()).capitalize() + "."
        ours = resampled(statistic, grades["one at a time"])
        return Finding(f"{what} restored", PUBLISHED[share][whole], TARGETS[share][whole], ours, draw, note)

    experiment.__doc__ = f"Unseen authors with {share:.0%} of letters missing: {what}."
    return experiment


def _read_pages(study: Study, damages: tuple[str, ...]) -> list[Trial]:
    pages = scans.pages()

    def run(number: int, rng: np.random.Generator) -> Trial:
        page, kind = pages[number % len(pages)], damages[(number + number // len(pages)) % len(damages)]
        image = scans.smudged(page, kind, 0.2, rng) if kind else Image.open(page)
        texts = {"ours": read(image, trained_model(study)).text, "Tesseract": scans.tesseract(image)}
        texts["no feedback"] = read(image, trained_model(study), feedback=0).text
        found = {name: scans.errors(scans.transcript(page), text) for name, text in texts.items() if text is not None}
        return {"page": page.stem, "kind": kind, **found}

    own = version("text", "columns", "models/reader") + "-beside" * scans.has_tesseract()
    return study.trials(f"text-pages-{len(damages)}", len(pages) * min(3, len(damages)), own, run)


def _error(done: list[Trial], reader: str, unit: str) -> float:
    return share_right(np.array([each[reader][unit] for each in done]))


def _compared(groups: dict[str, list[Trial]], unit: str) -> Callable[[Figure], None]:
    def draw(figure: Figure) -> None:
        axes, places = figure.subplots(), np.arange(len(groups))
        for shift, reader, colour in ((-1, "Tesseract", OTHER), (0, "no feedback", "#9db7dc"), (1, "ours", OURS)):
            if all(reader in each for own in groups.values() for each in own):
                errors = [_error(own, reader, unit) for own in groups.values()]
                axes.bar(places + 0.27 * shift, errors, 0.27, color=colour, label=reader)
        axes.set_xticks(places, list(groups))
        axes.set(ylabel=f"Edits, as a share of the {unit}")
        axes.legend()

    return draw


def _note(done: list[Trial], unit: str) -> str:
    aside = [each for each in done if each["page"][0] not in scans.TUNING_BOOKS] or done
    readers = [name for name in ("ours", "no feedback", "Tesseract") if name in done[0]]
    figures = (f"{name} {_error(done, name, unit):.2%} ({_error(aside, name, unit):.2%})" for name in readers)
    return f"Error in {unit}, and in brackets on the books set aside from tuning: {'; '.join(figures)}."


def pages(study: Study) -> Finding:
    """Read real scanned pages."""
    done = _read_pages(study, ("",))
    ours = resampled(lambda rows: 1 - share_right(rows), [each["ours"]["characters"] for each in done])
    draw = _compared({each["page"]: [each] for each in done}, "characters")
    return Finding("one less the character error", None, 0.97, ours, draw, _note(done, "characters"))


def smudged(study: Study) -> Finding:
    """Read those pages with 20% of their letters smudged, in seven ways, beside Tesseract."""
    if not scans.has_tesseract():
        raise OptionError("The experiment text-smudged needs the program tesseract on the PATH, to compare with.")
    done = _read_pages(study, DAMAGES)
    groups = {kind: own for kind in DAMAGES if (own := [each for each in done if each["kind"] == kind])}
    ours: Estimate = resampled(
        share_right, [[each[name]["words"][0] for name in ("Tesseract", "ours")] for each in done]
    )
    kinds = (
        f"{kind} {_error(own, 'ours', 'words'):.1%} to {_error(own, 'Tesseract', 'words'):.1%}"
        for kind, own in groups.items()
    )
    note = f"{_note(done, 'words')} By kind: {', '.join(kinds)}."
    return Finding("Tesseract's word error over ours", None, 2.0, ours, _compared(groups, "words"), note)
