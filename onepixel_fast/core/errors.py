"""The errors that end a run with a message."""


class InputError(ValueError):
    """Bad input. The message names the cause and the cure."""


class ClusterError(RuntimeError):
    """A scheduler was lost or workers died. The input is not at fault, and the same call resumes."""
