"""How a call to a model fails. Each message is a clause that follows the model's name."""


class ModelError(Exception):
    """Another try, or another model, may do better."""


class ModelDenied(ModelError):
    """The key or the quota is at fault, so only the operator can help."""


class TooLong(ModelError):
    """The prompt does not fit this model's context."""


class CutOff(ModelError):
    """It ran out of tokens. `reply` is as far as it got."""

    def __init__(self, reply: str) -> None:
        super().__init__(
            "ran out of tokens before its reply ended. Ask for less, or raise `context`"
        )
        self.reply = reply


class Limited(ModelError):
    """A rate limit, or a server that is too busy."""


class Busy(Limited):
    """The server said when to come back."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class FixedTemperature(ModelError):
    """The model takes no temperature but its own, as some reasoning models do."""
