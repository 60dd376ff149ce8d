# Generated from ../_async by scripts/generate_sync.py. Do not edit.
"""Sends one space's requests, and tries them again."""

import json
from collections.abc import Generator
from dataclasses import dataclass, field
from time import monotonic, sleep
from typing import Literal, TypeVar, cast
from uuid import uuid4

import httpx
from httpx_sse import EventSource, SSEError

from .. import _encode, _failures
from .._encode import Fields
from ..errors import FactweaveError, ServerError
from ..types import Event, Token

Answer = TypeVar("Answer")

# `timeoutMs` bounds each of the server's waits, and a request may have several.
_WAITS = 3
_TAKE_NO_TIMEOUT = ("delete", "reopen")
# A quiet event stream still gets a comment every 5 seconds.
_LEAST_PATIENCE = 15.0


@dataclass(frozen=True)
class Routes:
    http: httpx.Client
    url: str
    token: Token | None = field(repr=False)
    app_version: int
    timeout: float
    retries: int

    def get(self, _: type[Answer], route: str, fields: Fields) -> Answer:
        return cast(Answer, self._call("GET", route, _encode.given(fields)))

    def post(self, _: type[Answer], route: str, fields: Fields, *, writes: bool = False) -> Answer:
        """For a route that needs no key to be sent twice."""
        return cast(Answer, self._call("POST", route, _encode.given(fields), writes=writes))

    def once(self, _: type[Answer], route: str, fields: Fields, verbatim: Fields | None = None) -> Answer:
        """Every try has the same idempotency key. In `verbatim`, None is sent as null."""
        sent = {"idempotency_key": uuid4().hex, **_encode.given(fields), **(verbatim or {})}
        try:
            return cast(Answer, self._call("POST", route, sent, writes=True))
        except FactweaveError as error:
            if _failures.is_passing(error):
                error.idempotency_key = str(sent["idempotency_key"])
            raise

    def events(self, fields: Fields) -> Generator[Event, None]:
        """Connects again whenever the stream ends or breaks."""
        while True:
            response = self._send("GET", "events", _encode.given(fields), stream=True)
            try:
                for event in EventSource(response).iter_sse():
                    if event.data:
                        yield cast(Event, {"event": event.event, "data": json.loads(event.data)})
            except SSEError as error:
                raise ServerError("malformed", f"The answer is not an event stream. {error}") from error
            except httpx.RequestError:
                pass
            finally:
                response.close()
            sleep(_failures.delay(0))

    def _call(self, method: Literal["GET", "POST"], route: str, fields: Fields, writes: bool = False) -> object:
        response = self._send(method, route, fields, writes=writes)
        try:
            return response.json()
        except ValueError as error:
            message = f"The answer is not JSON, so check the server's URL: {response.text[:200]!r}"
            raise ServerError("malformed", message, response.status_code) from error

    def _send(
        self, method: Literal["GET", "POST"], route: str, fields: Fields, writes: bool = False, stream: bool = False
    ) -> httpx.Response:
        if route not in _TAKE_NO_TIMEOUT:
            fields = {**fields, "timeout_ms": round(self.timeout * 1000)}
        failures, start = 0, monotonic()
        while True:
            request = self._request(method, route, fields)
            if failures:
                # With this, the server does not store again what has been erased since the first try.
                request.headers["factweave-elapsed-ms"] = str(int((monotonic() - start) * 1000))
            response = None
            try:
                response = self.http.send(request, stream=stream)
                if response.is_success:
                    return response
                response.read()
                error = _failures.of_answer(response)
            except httpx.RequestError as cause:
                error = _failures.of_connection(cause)
            # A read that timed out has waited as long as it was told to. A write tries again to learn its fate.
            has_waited = error.status == 504 and not writes
            if failures >= self.retries or has_waited or not _failures.is_passing(error):
                raise error
            sleep(_failures.delay(failures, response))
            failures += 1

    def _request(self, method: Literal["GET", "POST"], route: str, fields: Fields) -> httpx.Request:
        url, content, headers = f"{self.url}/{route}", None, _encode.authorization(self.token)
        headers["factweave-app-version"] = str(self.app_version)
        if method == "GET":
            url += f"?{_encode.query(fields)}"
        else:
            content = _encode.body(fields)
            headers["content-type"] = "application/json"
        timeout = httpx.Timeout(max(_WAITS * self.timeout, _LEAST_PATIENCE), connect=self.timeout)
        try:
            return self.http.build_request(method, url, content=content, headers=headers, timeout=timeout)
        except httpx.InvalidURL as error:
            _encode.refuse(f"The request does not fit in a URL: {error}.")
