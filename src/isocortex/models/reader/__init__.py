"""A reader of scanned pages: attractors see characters, and confabulation supplies what they cannot."""

from isocortex.models.reader.reading import Reading, Word, read
from isocortex.models.reader.view import section, write_view

__all__ = ["Reading", "Word", "read", "section", "write_view"]
