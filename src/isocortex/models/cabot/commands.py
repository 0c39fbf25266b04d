"""What can be said to the agent."""

import re
from collections.abc import Sequence

from isocortex.errors import OptionError, TaskError

COLOURS, FORMS = ("red", "blue"), ("pyramid", "stalactite")
OBJECTS = tuple(f"{colour} {form}" for colour in COLOURS for form in FORMS)
PRIMITIVE = "move forward", "move backward", "turn left", "turn right"
COMPOUND = "move left", "move right"
FACE, EXPLORE, GO = "turn toward the {}", "explore", "move to the room before the {}"
LESSONS = "this is a {}", "this is not a {}"
AREAS = "map", "vision", "planner"
# Categories share their names with the agent's assemblies, and these are taken.
RESERVED = "green", "yellow", "shape", "door", "object", "something", "pause", "turned", "moved", "see", "no"
LONGEST_QUOTE = 60
SPELLINGS = {f"{word}s": word for word in ("toward", "forward", "backward")}
PUNCTUATION = " \t\r\n.,;!?'\"\u2018\u2019\u201c\u201d"


def commands(categories: Sequence[str] = ()) -> tuple[str, ...]:
    lessons = (lesson.format(category) for category in categories for lesson in LESSONS)
    return *PRIMITIVE, *COMPOUND, *map(FACE.format, (*FORMS, *categories)), EXPLORE, *map(GO.format, OBJECTS), *lessons


def vocabulary(categories: Sequence[str] = ()) -> tuple[str, ...]:
    return tuple(dict.fromkeys(" ".join(commands(categories)).split()))


def check_categories(categories: Sequence[str]) -> tuple[str, ...]:
    for k, name in enumerate(categories):
        if not re.fullmatch("[a-z]{1,30}", name) or name in (
            *vocabulary(categories[:k]),
            *RESERVED,
            *SPELLINGS,
            *LESSONS[1].split(),
        ):
            raise OptionError(f"A category's name must be a new word of 1 to 30 lower-case letters, not {name!r}.")
    return tuple(categories)


def checked(text: str, categories: Sequence[str] = ()) -> str:
    """The command as it is listed. Case, spacing, surrounding punctuation and "towards" for "toward" do not matter."""
    command = " ".join(SPELLINGS.get(word, word) for word in text.lower().strip(PUNCTUATION).split())
    if command not in commands(categories):
        quoted = repr(text[:LONGEST_QUOTE]) + "..." * (len(text) > LONGEST_QUOTE)
        raise TaskError(f"CABot does not know the command {quoted}. {listing(categories)}")
    return command


def listing(categories: Sequence[str] = ()) -> str:
    return "\n  ".join(["Its vocabulary makes these commands:", *commands(categories)])


def checked_areas(areas: Sequence[str]) -> set[str]:
    names = {area.strip().lower() for area in ([areas] if isinstance(areas, str) else areas)}
    if unknown := sorted(names - set(AREAS)):
        raise OptionError(f"The areas that can be silenced are {', '.join(AREAS)}, not {unknown[0]!r}.")
    return names
