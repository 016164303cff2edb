"""The error for a question that an evaluation cannot answer."""

from gengap.errors import InputError


class NotMeasuredError(InputError):
    """A score, a gap or a return that this task or this agent cannot give."""
