"""Cut text into words, number them, and note what stands between them."""

from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import Bytes, Ints, Longs, inlined

# Kinds of character. The last four make up words.
OTHER, NEWLINE, RETURN, APOSTROPHE, PERIOD, EXCLAIM, COMMA, PAUSE, HYPHEN, QUOTE, SPACE = range(11)
SMALL, CAPITAL, CASELESS, MARKER = range(11, 15)
# What stands before a word. From ENDED on, the word opens a sentence.
PLAIN, AFTER_COMMA, AFTER_PAUSE, JOINED, AFTER_QUOTE, AFTER_PERIOD, ENDED, NEW_LINE = range(8)
# How a word is written. HIDDEN has lost its first letter and shows no capital.
LOWER, TITLE, UPPER, HIDDEN = range(4)
# How a lost letter and a lost word are spelled.
LOST_LETTER, LOST_WORD = 1, 2
# Lines of these lengths may have been wrapped just before a name.
SHORTEST_WRAPPED, LONGEST_WRAPPED = 45, 120
LONGEST_ABBREVIATION = 7
STRAIGHT_APOSTROPHE, OPEN_BRACKET, QUESTION_MARK, CLOSE_BRACKET = map(ord, "'[?]")


class Cutting(NamedTuple):
    """The text has three zeros after it. `marker` is -1 if nothing in it is lost."""

    text: Ints
    kinds: Bytes
    folded: Ints
    marker: int
    # One byte a letter, first letter lowest; a zero ends the list.
    abbreviations: Longs
    # A hash table of word numbers plus one. Each word's letters follow its start in `spelled`, and end in a zero.
    mask: int
    slots: Ints
    spelled: Ints
    spelled_starts: Ints
    # For each token. One more mark says what follows the last.
    starts: Ints
    ends: Ints
    words: Ints
    marks: Bytes
    cases: Bytes
    # The numbers of tokens, and of values in `spelled`.
    totals: Longs


@inlined
def _is_lost_word(job: Cutting, at: int) -> bool:
    text = job.text
    return (
        job.marker >= 0 and text[at] == OPEN_BRACKET and text[at + 1] == QUESTION_MARK and text[at + 2] == CLOSE_BRACKET
    )


@inlined
def _kind(job: Cutting, at: int) -> int:
    return MARKER if job.text[at] == job.marker else job.kinds[job.text[at]]


@inlined
def _is_abbreviation(job: Cutting, token: int) -> bool:
    start = job.spelled_starts[job.words[token]]
    length = job.spelled_starts[job.words[token] + 1] - 1 - start
    if length == 1:
        return job.cases[token] == TITLE and job.spelled[start] != ord("i")
    if length > LONGEST_ABBREVIATION:
        return False
    packed, lost, index = 0, 0, 0
    for at in range(length):
        packed |= min(job.spelled[start + at], 127) << 8 * at
        lost |= 127 * (job.spelled[start + at] == LOST_LETTER) << 8 * at
    # "*t." is more often "it." than "St.", but "*r." is a title.
    if lost and job.cases[token] != TITLE and job.spelled[start + 1] != ord("r"):
        return False
    while job.abbreviations[index]:
        other = job.abbreviations[index]
        if other | lost == packed | lost and other >> 8 * (length - 1):
            return True
        index += 1
    return False


@inlined
def _mark(job: Cutting, token: int, seen: int, quotes: int, lines: int, width: int, is_cased: bool) -> int:
    """What the gap before this token amounts to. `seen` has a bit for each kind of character in it."""
    case = job.cases[token]
    has_period = seen & 1 << PERIOD != 0
    is_short = has_period and _is_abbreviation(job, token - 1)
    if (has_period and not is_short and seen & 1 << SPACE) or seen & 1 << EXCLAIM:
        speaker_follows = case == HIDDEN and quotes == 1 and not has_period
        if lines > 1 or not ((is_cased and case == LOWER) or speaker_follows):
            return ENDED
    if lines > 1:
        return NEW_LINE
    may_be_wrapped = case in (LOWER, HIDDEN) or SHORTEST_WRAPPED <= width <= LONGEST_WRAPPED
    if lines and not (is_cased and may_be_wrapped):
        return NEW_LINE
    if quotes:
        return AFTER_QUOTE
    if seen == 1 << HYPHEN and job.starts[token] == job.ends[token - 1] + 1:
        return JOINED
    if seen & 1 << COMMA:
        return AFTER_COMMA
    if seen & (1 << PAUSE | 1 << HYPHEN | 1 << EXCLAIM):
        return AFTER_PAUSE
    return AFTER_PERIOD if has_period else PLAIN


@inlined
def _spell(job: Cutting, start: int, into: int) -> tuple[int, int, int, int]:
    """Copy a word, folded. Gives where it ends, its length, its hash and its case."""
    if _is_lost_word(job, start):
        job.spelled[into] = LOST_WORD
        return start + 3, 1, LOST_WORD, HIDDEN
    at, code, capitals, smalls = start, 0, 0, 0
    while True:
        kind = _kind(job, at)
        if kind < SMALL and not (kind == APOSTROPHE and _kind(job, at + 1) >= SMALL):
            break
        letter = LOST_LETTER if kind == MARKER else job.folded[job.text[at]]
        job.spelled[into + at - start] = letter
        code = (code ^ letter) * 0x100000001B3
        capitals, smalls, at = capitals + (kind == CAPITAL), smalls + (kind == SMALL), at + 1
    first = _kind(job, start)
    if capitals > (first == CAPITAL) and not smalls:
        return at, at - start, code, UPPER
    return at, at - start, code, TITLE if first == CAPITAL else HIDDEN if first == MARKER else LOWER


@inlined
def _number(job: Cutting, words: int, length: int, code: int) -> int:
    """The number of the word just spelled, which is `words` if it is new."""
    slot, into = (code * 0x2545F4914F6CDD1D >> 30) & job.mask, job.spelled_starts[words]
    job.spelled[into + length] = 0
    while job.slots[slot]:
        other, same = job.spelled_starts[job.slots[slot] - 1], 0
        while same <= length and job.spelled[other + same] == job.spelled[into + same]:
            same += 1
        if same > length:
            return job.slots[slot] - 1
        slot = (slot + 1) & job.mask
    job.slots[slot], job.spelled_starts[words + 1] = words + 1, into + length + 1
    return words


@RecordKernel
def cut(size: int, unused: int, job: Cutting) -> None:
    at = token = words = line_start = width = 0
    is_cased = False
    while True:
        seen = quotes = lines = 0
        while at < size and _kind(job, at) < SMALL and not _is_lost_word(job, at):
            kind = _kind(job, at)
            if kind == NEWLINE or (kind == RETURN and _kind(job, at + 1) != NEWLINE):
                lines, width, line_start = lines + 1, at - line_start, at
            seen |= 1 << (SPACE if kind in (NEWLINE, RETURN) else kind)
            quotes += kind in (QUOTE, APOSTROPHE)
            at += 1
        if at >= size:
            job.cases[token], job.starts[token] = HIDDEN, at
            job.marks[token] = _mark(job, token, seen | 1 << SPACE, 0, lines, width, is_cased) if token else NEW_LINE
            break
        end, length, code, case = _spell(job, at, job.spelled_starts[words])
        word = _number(job, words, length, code)
        job.starts[token], job.ends[token], job.words[token], job.cases[token] = at, end, word, case
        job.marks[token] = mark = _mark(job, token, seen, quotes, lines, width, is_cased) if token else NEW_LINE
        is_cased = case in (TITLE, UPPER) or (is_cased and not (mark >= ENDED and lines))
        at, token, words = end, token + 1, words + (word == words)
    job.totals[0], job.totals[1] = token, job.spelled_starts[words]
