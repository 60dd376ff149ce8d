# Generated from ../_async by scripts/generate_sync.py. Do not edit.
import httpx
from typing_extensions import Self

from .. import _encode
from ..types import Token
from .routes import Routes
from .space import Space

_LONGEST_TIMEOUT = 60


class Client:
    """A pool of connections to one server. Make one, and share it."""

    def __init__(
        self,
        url: str,
        token: Token | None = None,
        *,
        app_version: int = 0,
        timeout: float = 10,
        retries: int = 4,
        http_client: httpx.Client | None = None,
    ) -> None:
        """
        `app_version` is for a server that requires a least one.
        `timeout` is how many seconds the server may spend on each of a request's waits.
        `retries` is how many more tries follow one that got no answer, or a busy server's.
        `http_client` is for a proxy, certificates or tracing. It is yours to close.
        """
        if not 0 < timeout <= _LONGEST_TIMEOUT:
            _encode.refuse(f"timeout is {timeout}; give seconds, above 0 and up to {_LONGEST_TIMEOUT}.")
        if retries < 0:
            _encode.refuse(f"retries is {retries}; give 0 or more.")
        if not isinstance(app_version, int) or app_version < 0:
            _encode.refuse(f"app_version is {app_version!r}; give a whole number, 0 or more.")
        self._url = _encode.base_url(url)
        self._token = token
        self._app_version = app_version
        self._timeout = timeout
        self._retries = retries
        self._owns_http = http_client is None
        # Each event stream keeps a connection, so a cap would let them starve the other calls.
        self._http = http_client or httpx.Client(
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20)
        )

    def space(self, name: str, token: Token | None = None) -> Space:
        """One memory, usually a user's. It sends nothing. `token` stands in for the client's."""
        url = f"{self._url}/v1/spaces/{_encode.path_segment(name)}"
        chosen = self._token if token is None else token
        return Space(name, Routes(self._http, url, chosen, self._app_version, self._timeout, self._retries))

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
