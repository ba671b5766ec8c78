"""The errors a user can meet. Each message names the cause, the place and the remedy."""


class ReactorError(Exception):
    """The base of every error that Signal Reactor raises on purpose."""


class BadInput(ReactorError):
    """A signal, policy, query or argument is not valid; repeating the call cannot help."""


class Unavailable(ReactorError):
    """No server or no reactor answered; the same call may succeed later."""


class Halted(ReactorError):
    """Going on could lose or misread history, so an operator has to look first."""


class NotFound(BadInput):
    """Nothing has that id."""


class MaskedWarning(UserWarning):
    """Text that looked like a secret was masked on its way into the log."""
