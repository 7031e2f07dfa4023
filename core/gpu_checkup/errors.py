"""The exceptions that callers are meant to handle."""


class InputError(Exception):
    """The user named something that cannot be used. The message is one line, fit to show as it is."""


class CannotStart(OSError, InputError):
    """The system refused a process that the check needs. `filename` is its program."""

    message = ""

    def __str__(self) -> str:
        return self.message


class Cancelled(Exception):
    """The check was stopped before it finished."""
