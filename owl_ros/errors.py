"""Failures that a user can act on. Each message names the thing, the cause and the way out."""

from pydantic import ValidationError

# Exit codes
CRASHED = 1
REFUSED = 2
INTERRUPTED = 130


class OwlError(Exception):
    """The base of these errors. Each is shown as one message, without a traceback."""


class SettingError(OwlError, ValueError):
    """A parameter, launch argument or option is unknown or out of range."""


class DataError(OwlError, ValueError):
    """Embeddings, labels, a data set or the argument of a Python call cannot be used."""


class ImageError(OwlError):
    """One frame cannot be decoded. The next one may be fine."""


class TransformError(OwlError):
    """TF does not give a frame's pose. It may give the next one's."""


class SourceError(OwlError):
    """A bag, video or folder cannot be read."""


class DeviceError(OwlError):
    """The network cannot run on the device that was asked for."""


class ProfileError(OwlError):
    """A profile is missing or damaged, or cannot be built."""


class StateError(OwlError):
    """A state file cannot be used."""


class DiskError(StateError):
    """A state file cannot be written: the disk is full, read-only or failing. It may recover."""


class RequestError(OwlError):
    """An operator's request is refused, and nothing was changed."""


class AbsentError(OwlError):
    """No running agent answers."""


def describe(error: Exception) -> str:
    """Summarises a library's exception in one line. For pydantic, that is its first error."""
    if isinstance(error, ValidationError):
        first = error.errors(include_input=False)[0]
        return ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
    return " ".join(str(error).split()) or type(error).__name__
