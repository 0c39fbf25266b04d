"""Segments of printed lines, each with the form that it is."""

import numpy as np

from isocortex.models.reader.alphabet import FORMS, JUNK, ROMAN, SMUDGE, SPECK
from isocortex.models.reader.kernels.shapes import END, FIRST
from isocortex.models.reader.pieces import cut_up
from isocortex.models.reader.shapes import features, geometry
from isocortex.models.reader.training.printing import Form, Printed

# As shares of the ink that a segment and a character have together.
WHOLE, NEARLY, MOSTLY_SMUDGE = 0.72, 0.88, 0.8
JUNK_PER_CHARACTER, SMUDGE_KEPT = 1.3, 0.35
_FIRSTS = {form: FORMS.index(form) for form in FORMS}


def examples(printed: Printed, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Features, the first attractor of the right form, and geometry."""
    pieces, count = cut_up(printed.line), len(printed.forms)
    segments, inked = pieces.segments(), (pieces.image >= 0) & (printed.owners >= 0)
    shared = np.bincount(pieces.image[inked] * count + printed.owners[inked], minlength=len(pieces.boxes) * count)
    sums = np.pad(shared.reshape(-1, count).cumsum(axis=0), [(1, 0), (0, 0)])
    shared = sums[segments[:, END]] - sums[segments[:, FIRST]]
    areas = shared.sum(axis=1, keepdims=True) + 1e-9
    overlaps = shared / (areas + sums[-1] - shared)
    forms = np.array([_attractor(form) for form in printed.forms])
    owners, is_smudge = overlaps.argmax(axis=1), forms == _attractor((SMUDGE, ROMAN))
    # A full stop has little ink, yet must not be swallowed by its neighbour.
    held = (shared > 0.55 * sums[-1]) & (forms != _attractor((SPECK, ROMAN)))
    held[np.arange(len(owners)), owners] = False
    overlaps[(held & ~is_smudge).any(axis=1)] *= 0.5
    own, best = overlaps.max(axis=1), overlaps.max(axis=0, initial=0)[owners]
    # A blot's extent is judged later, from the widths of the letters that it may hide.
    smudged = (shared @ is_smudge > MOSTLY_SMUDGE * areas[:, 0]) & (own > 0.2) & ~(held & ~is_smudge).any(axis=1)
    labels = np.where(smudged, _attractor((SMUDGE, ROMAN)), forms[owners])
    is_right = (own == best) & (own > WHOLE)
    is_junk = ~smudged & ~is_right & (own < NEARLY * best)
    labels[is_junk] = _attractor((JUNK, ROMAN))
    chances = is_right + SMUDGE_KEPT * smudged + is_junk * JUNK_PER_CHARACTER * count / max(1, is_junk.sum())
    kept = rng.random(len(segments)) < chances
    return features(pieces, segments[kept]).astype(np.float16), labels[kept], geometry(pieces, segments[kept])


def _attractor(form: Form) -> int:
    return _FIRSTS[form if form in _FIRSTS else (form[0], ROMAN)]
