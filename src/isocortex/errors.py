"""Errors whose message is meant for the user as it stands."""


class IsocortexError(Exception):
    """Base class; the command line prints these without a traceback."""


class FileError(IsocortexError, ValueError):
    """A file is missing, damaged, too large, or not what was asked for."""


class OptionError(IsocortexError, ValueError):
    """An option or environment variable has an impossible value."""


class TaskError(IsocortexError, ValueError):
    """A task or an instruction for a model is malformed."""


class EventError(IsocortexError, ValueError):
    """Events are malformed, out of order or off the sensor."""


class LinkError(IsocortexError, ConnectionError):
    """A network address cannot be used."""


class MissingExtraError(IsocortexError, ImportError):
    """An optional package is not installed."""


class StateError(IsocortexError, ValueError):
    """A simulation holds something that cannot be saved or reached."""


class TooLargeError(IsocortexError, MemoryError):
    """A job needs more memory than this machine has free."""


class DeviceError(IsocortexError, RuntimeError):
    """A GPU is absent, or has failed."""


class LoopError(IsocortexError, ValueError):
    """A value depends on itself within one step."""


class DivergedError(IsocortexError, FloatingPointError):
    """A simulation's values are no longer finite."""
