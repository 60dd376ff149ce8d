"""Reads a failed try: which error it is, and when to try again."""

import random

import httpx

from . import errors
from .errors import FactweaveError

_BY_CODE: dict[str, type[FactweaveError]] = {
    "stale_read": errors.StaleReadError,
    "erased": errors.ErasedError,
    "stopped": errors.StoppedError,
    "lease_lost": errors.LeaseLostError,
}

# The code is for an answer that has none, such as a proxy's.
_BY_STATUS: dict[int, tuple[type[FactweaveError], str]] = {
    400: (errors.InvalidRequestError, "invalid_argument"),
    401: (errors.UnauthorizedError, "unauthorized"),
    403: (errors.ForbiddenError, "forbidden"),
    404: (errors.NotFoundError, "not_found"),
    405: (errors.InvalidRequestError, "invalid_argument"),
    409: (errors.ConflictError, "refused"),
    410: (errors.DeletedError, "deleted"),
    413: (errors.LimitExceededError, "limit_exceeded"),
    414: (errors.LimitExceededError, "limit_exceeded"),
    415: (errors.InvalidRequestError, "invalid_argument"),
    422: (errors.InvalidRequestError, "invalid_value"),
    426: (errors.UpgradeRequiredError, "upgrade_required"),
    429: (errors.RateLimitedError, "limit_exceeded"),
    431: (errors.LimitExceededError, "limit_exceeded"),
    502: (errors.UnavailableError, "connection_failed"),
    503: (errors.UnavailableError, "connection_failed"),
    504: (errors.TimedOutError, "timeout"),
}

_FIRST_DELAY = 0.25
_LONGEST_DELAY = 30.0


def of_answer(response: httpx.Response) -> FactweaveError:
    status = response.status_code
    kind, code = _BY_STATUS.get(status, (errors.ServerError, "internal"))
    try:
        error = response.json()["error"]
        code, message = str(error["code"]), str(error["message"])
    except (ValueError, KeyError, TypeError):
        message = f"{response.url.host} answered {status} {response.reason_phrase}: {response.text[:200]!r}"
    return _BY_CODE.get(code, kind)(code, message, status)


def of_connection(cause: httpx.RequestError) -> FactweaveError:
    what = f"{cause.request.url.netloc.decode()} gave no answer: {cause!r}"
    is_late = isinstance(cause, httpx.TimeoutException)
    error = errors.TimedOutError("timeout", what) if is_late else errors.UnavailableError("connection_failed", what)
    error.__cause__ = cause
    return error


def is_passing(error: FactweaveError) -> bool:
    return isinstance(error, errors.UnavailableError | errors.RateLimitedError)


def delay(failures: int, response: httpx.Response | None = None) -> float:
    """Seconds before the next try. It doubles, with jitter, and is no less than the answer's `Retry-After`."""
    asked = response.headers.get("retry-after", "") if response else ""
    backoff = _FIRST_DELAY * 2.0 ** min(failures, 10) * random.uniform(0.75, 1.25)
    return min(max(backoff, float(asked) if asked.isdecimal() else 0), _LONGEST_DELAY)
