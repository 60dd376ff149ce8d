"""A typed client of factweave's HTTP API. Start with `Client` or `AsyncClient`."""

from . import types
from ._async.client import AsyncClient
from ._async.reply import AsyncReply
from ._async.space import AsyncSpace
from ._async.thread import AsyncThread
from ._sync.client import Client
from ._sync.reply import Reply
from ._sync.space import Space
from ._sync.thread import Thread
from .errors import (
    ConflictError,
    DeletedError,
    ErasedError,
    FactweaveError,
    ForbiddenError,
    InvalidRequestError,
    LeaseLostError,
    LimitExceededError,
    NotFoundError,
    RateLimitedError,
    ServerError,
    StaleReadError,
    StoppedError,
    TimedOutError,
    UnauthorizedError,
    UnavailableError,
    UpgradeRequiredError,
)

__all__ = [
    "AsyncClient",
    "AsyncReply",
    "AsyncSpace",
    "AsyncThread",
    "Client",
    "ConflictError",
    "DeletedError",
    "ErasedError",
    "FactweaveError",
    "ForbiddenError",
    "InvalidRequestError",
    "LeaseLostError",
    "LimitExceededError",
    "NotFoundError",
    "RateLimitedError",
    "Reply",
    "ServerError",
    "Space",
    "StaleReadError",
    "StoppedError",
    "Thread",
    "TimedOutError",
    "UnauthorizedError",
    "UnavailableError",
    "UpgradeRequiredError",
    "types",
]
