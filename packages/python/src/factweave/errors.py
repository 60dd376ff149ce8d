"""What a call can raise. Catch a class, or branch on `code`, which is the HTTP API's."""


class FactweaveError(Exception):
    """The base of every error of this package."""

    code: str
    """A stable name for the cause, such as `unknown_key`."""
    status: int | None
    """The answer's HTTP status, if there was an answer."""
    idempotency_key: str | None = None
    """Set where a write may have been stored. Send the write again with this key, and it counts once."""

    def __init__(self, code: str, message: str, status: int | None = None) -> None:
        super().__init__(code, message, status)
        self.code = code
        self.message = message
        self.status = status

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"


class InvalidRequestError(FactweaveError):
    """The request is wrong, or does not fit the schema or the budget."""


class UnauthorizedError(FactweaveError):
    """The token is missing, bad, expired or revoked."""


class ForbiddenError(FactweaveError):
    """The token does not allow this."""


class UpgradeRequiredError(FactweaveError):
    """The server requires a later `app_version`."""


class DeletedError(FactweaveError):
    """The space has been deleted."""


class NotFoundError(FactweaveError):
    """There is no such route, message or tool call."""


class ConflictError(FactweaveError):
    """The space is not as the request expects. Read again, then decide."""


class StaleReadError(ConflictError):
    """What the writer read has changed since."""


class ErasedError(ConflictError):
    """What this builds on has been erased."""


class StoppedError(ConflictError):
    """The user has stopped the reply."""


class LeaseLostError(ConflictError):
    """The lease has run out, and another peer may have taken the reply over."""


class LimitExceededError(FactweaveError):
    """The request, a value or the space is too large."""


class RateLimitedError(FactweaveError):
    """Every try was one request too many."""


class UnavailableError(FactweaveError):
    """No try reached a server that could answer. A write may have been stored all the same."""


class TimedOutError(UnavailableError):
    """What the request waited for did not come in time."""


class ServerError(FactweaveError):
    """The server failed, or what answered is not a factweave server."""
