"""A reader of scanned pages: attractors see characters, and confabulation supplies what they cannot."""

from isocortex.models.reader.reading import Reading, Word, read

__all__ = ["Reading", "Word", "read"]
