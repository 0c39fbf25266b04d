"""The one warning that this backend adds to Nengo's."""

from nengo.exceptions import NengoWarning


class PythonFallbackWarning(NengoWarning):
    """Part of a model has no compiled form, and runs its own Python code at each step."""
