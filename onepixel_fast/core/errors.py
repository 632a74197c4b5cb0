"""The error that users can cure."""


class InputError(ValueError):
    """Bad input. The message names the cause and the cure."""
