"""The exceptions that catcore raises on purpose."""


class InputError(ValueError):
    """The input or the options cannot be used. The message is one line that names the cause."""


class NumericalError(ArithmeticError):
    """A computation gave a value that is not finite, so no result is reported."""


class Stopped(Exception):
    """The wall time ran out or SIGTERM came. The work is saved, and the same call resumes it."""
