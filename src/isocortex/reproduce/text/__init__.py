"""Attractors, confabulation and the reader (the Air Force Research Laboratory's report on cortical column models)."""

from isocortex.reproduce.text import attractors, trained, unseen

EXPERIMENTS = {
    "tags": attractors.tags,
    "capacity": attractors.capacity,
    "completion": trained.completion,
    "deletions": trained.deletions,
    "letters": trained.letters,
    "word-layer": trained.words,
    "words": unseen.unseen(0.2, whole=False),
    "sentences": unseen.unseen(0.2, whole=True),
    "words-10": unseen.unseen(0.1, whole=False),
    "sentences-10": unseen.unseen(0.1, whole=True),
    "pages": unseen.pages,
    "smudged": unseen.smudged,
}
