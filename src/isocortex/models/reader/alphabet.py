"""What each attractor stands for."""

import string

import numpy as np

# Besides characters: a blot over a letter, a mark that is no character, and ink that is not one whole character.
SMUDGE, SPECK, JUNK = "smudge", "speck", "junk"
ROMAN, ITALIC, SMALL_CAPITAL, OLD_STYLE = "roman", "italic", "small capital", "old style"
ACCENTED = "éèêëàâäîïôöûüçñæ"
LONG_S = "\u017f"
OPENING, CLOSING, DASH = "\u2018\u201c([$£", ".,;:!?\u201d)]%", "\u2014"
JOINING, SYMBOLS = f"-\u2019/{DASH}", "&*'\"+=<>@#"
# The other small capitals look like small letters.
DISTINCT_CAPITALS = "abdefghijklmnpqrty"

FORMS = [
    *((letter, style) for letter in string.ascii_letters + LONG_S for style in (ROMAN, ITALIC)),
    *((letter, SMALL_CAPITAL) for letter in DISTINCT_CAPITALS),
    *((digit, style) for digit in string.digits for style in (ROMAN, OLD_STYLE)),
    *((character, ROMAN) for character in ACCENTED + OPENING + CLOSING + JOINING + SYMBOLS),
    *[(SPECK, ROMAN)] * 2,
    *[(SMUDGE, ROMAN)] * 8,
    *[(JUNK, ROMAN)] * 30,
]
_MEANINGS = ["s" if character == LONG_S else character for character, _ in FORMS]
CHARACTERS = list(dict.fromkeys(_MEANINGS))
NUMBERS = {character: number for number, character in enumerate(CHARACTERS)}
# For each attractor, the number of its character.
MEANINGS = np.array([NUMBERS[each] for each in _MEANINGS])
