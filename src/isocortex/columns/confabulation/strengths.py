"""What recall needs besides the counts. All of it follows from them, and is stored only so that a model opens fast."""

from typing import Any

import numpy as np

from isocortex.columns.confabulation.classes import class_strengths
from isocortex.columns.confabulation.kernels.by_distance import MARKS, PROPOSALS, TRIPLE_DISCOUNTS
from isocortex.columns.confabulation.kernels.by_position import PLACES
from isocortex.columns.confabulation.kernels.tables import Table
from isocortex.columns.confabulation.knowledge import Knowledge
from isocortex.columns.confabulation.tables import row_sums, sources_of
from isocortex.columns.threads import in_order
from isocortex.ranges import starts_of

Arrays = dict[str, np.ndarray]
# What a count of one, of two, and of more gives up to what has not been seen.
PAIR_DISCOUNTS = np.array([0, 0.75, 1.1, 1.4], np.float32)
MARK_PRIOR = 4.0


def strengths_of(knowledge: Knowledge, is_barred: np.ndarray, threads: int) -> Arrays:
    """`is_barred` marks the symbols that recall may not bring up by itself."""
    pairs = knowledge.tables["pairs"]
    flags = {"is_stop": knowledge.is_stop.astype(np.uint8), "is_barred": is_barred.astype(np.uint8)}
    if knowledge.links == "position":
        return flags | _by_position(pairs)
    firsts, totals = sources_of(pairs), row_sums(pairs, pairs.counts)
    jobs: list[Any] = [
        lambda: class_strengths(pairs, knowledge.tables["triples"], firsts, totals),
        lambda: _chain(knowledge.tables, firsts, totals),
        lambda: _favourites(pairs, firsts, totals),
        lambda: _marks(knowledge.tables, firsts, totals) | _far(knowledge.tables["far"]),
    ]
    for arrays in in_order(lambda job: job(), jobs, threads):
        flags |= arrays
    return flags


def _by_position(pairs: Table) -> Arrays:
    counts = np.bincount(pairs.targets, pairs.counts, len(pairs.starts) - 1)
    counts[0] = pairs.counts[: pairs.starts[1]].sum()
    places, symbols = np.nonzero(counts.reshape(-1, PLACES).T)
    starts = starts_of(np.bincount(places, minlength=PLACES + 1))
    return {"unit_counts": counts.astype(np.int32), "lexicon_starts": starts, "lexicons": symbols.astype(np.int32)}


def _with_unknown(first: Any, rest: np.ndarray) -> np.ndarray:
    return np.concatenate([[first], rest]).astype(np.float32)


def _chain(tables: dict[str, Table], firsts: np.ndarray, totals: np.ndarray) -> Arrays:
    """Shorter contexts count in how many longer ones they were seen, since they matter only where those fail."""
    pairs, triples = tables["pairs"], tables["triples"]
    contexts = np.bincount(triples.targets, minlength=len(firsts)).astype(np.float32)
    contexts[: pairs.starts[1]] = pairs.counts[: pairs.starts[1]]
    discounts = PAIR_DISCOUNTS[np.minimum(contexts, 3).astype(np.uint8)]
    leaders = np.bincount(pairs.targets, minlength=len(totals))
    # As Good and Turing found, new symbols come about as often as those that were seen once.
    singles = 1 + np.count_nonzero(totals == 1)
    chances, wholes = leaders / (len(firsts) + singles), row_sums(pairs, contexts)
    backoffs = row_sums(pairs, discounts) / wholes
    given_up = np.where(triples.counts == 1, np.float32(TRIPLE_DISCOUNTS[0]), np.float32(TRIPLE_DISCOUNTS[1]))
    own = (contexts - discounts) / wholes.astype(np.float32)[firsts]
    return {
        "shares": _with_unknown(singles / totals.sum(), totals / totals.sum()),
        "skip_totals": _with_unknown(0, totals / np.sqrt(totals.sum())),
        "chances": _with_unknown(singles / (len(firsts) + singles), chances),
        "backoffs": _with_unknown(1, backoffs),
        "pair_chances": own + backoffs.astype(np.float32)[firsts] * chances.astype(np.float32)[pairs.targets],
        "pair_backoffs": row_sums(triples, given_up).astype(np.float32),
    }


def _favourites(pairs: Table, firsts: np.ndarray, totals: np.ndarray) -> Arrays:
    rarity = (1023 - 32 * np.log2(pairs.counts, dtype=np.float32)).astype(np.int64) << 27

    def by_count(owners: np.ndarray, others: np.ndarray) -> np.ndarray:
        keys = owners.astype(np.int64) << 37 | rarity | others
        keys.view(np.uint64).sort()
        return (keys & ((1 << 27) - 1)).astype(np.int32)

    return {
        "followers": by_count(firsts, pairs.targets),
        "leader_starts": starts_of(np.bincount(pairs.targets, minlength=len(totals))),
        "leaders": by_count(pairs.targets, firsts),
        "commonest": np.resize(np.argsort(-totals, kind="stable"), PROPOSALS).astype(np.int32),
    }


def _marks(tables: dict[str, Table], firsts: np.ndarray, totals: np.ndarray) -> Arrays:
    """A symbol's row in `marks_after` times the next one's in `marks_before` goes as each mark's chance."""
    pairs, marks = tables["pairs"], tables["marks"]
    phrases, usual = sources_of(marks), np.bincount(marks.targets, marks.counts, MARKS) + 1.0
    usual[0] = totals.sum() + MARKS - usual.sum()
    usual /= usual.sum()

    def chances(symbols: np.ndarray) -> np.ndarray:
        flat = np.bincount(symbols[phrases] * MARKS + marks.targets, marks.counts, len(totals) * MARKS)
        seen = flat.reshape(-1, MARKS).astype(float)
        seen[:, 0] = totals - seen.sum(axis=1)
        return (seen + MARK_PRIOR * usual) / (totals[:, None] + MARK_PRIOR)

    return {
        "marks_after": _with_unknown(usual, chances(firsts)).ravel(),
        "marks_before": _with_unknown(np.ones(MARKS), chances(pairs.targets) / usual).ravel(),
    }


def _far(far: Table) -> Arrays:
    totals = row_sums(far, far.counts)
    totals += np.bincount(far.targets, far.counts, len(totals))
    return {"far_totals": _with_unknown(0, totals / np.sqrt(max(1, totals.sum())))}
