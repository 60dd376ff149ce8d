"""Turns a caller's arguments into the URL, headers and body of a request."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NoReturn, TypeAlias
from urllib.parse import quote, urlencode

import httpx

from .errors import InvalidRequestError
from .types import Format, Message, SdkResponse, Token

Fields: TypeAlias = Mapping[str, object]
Said: TypeAlias = str | Message | SdkResponse | Mapping[str, object] | Sequence[SdkResponse | Mapping[str, object]]

_SCHEMES = {"http": "http", "https": "https", "ws": "http", "wss": "https"}
_LARGEST_EXACT_INTEGER = 2**53 - 1


def refuse(message: str) -> NoReturn:
    raise InvalidRequestError("invalid_argument", message)


def base_url(given: str) -> str:
    """Also takes the `ws://` address that `factweave serve` prints."""
    try:
        url = httpx.URL(given.strip())
    except httpx.InvalidURL as error:
        refuse(f"The server's URL is not valid: {error}.")
    if url.scheme not in _SCHEMES or not url.host or url.query or url.fragment:
        refuse('Give the server\'s URL with its scheme and no query, such as "http://localhost:8787".')
    return str(url.copy_with(scheme=_SCHEMES[url.scheme])).rstrip("/")


def path_segment(name: str) -> str:
    if not isinstance(name, str) or not name:
        refuse(f"A space's name must be a string with some text in it, not {name!r}.")
    try:
        # httpx would resolve a bare "." or "..".
        return quote(name, safe="").replace(".", "%2E")
    except UnicodeEncodeError:
        refuse(f"The space's name {name!r} has a lone surrogate, which a URL cannot hold.")


def authorization(token: Token | None) -> dict[str, str]:
    if token is None:
        return {}
    text = token() if callable(token) else token
    if not isinstance(text, str) or not re.fullmatch(r"[!-~]+", text.strip()):
        refuse("A token must be a string of printable ASCII with no spaces, as `factweave token` prints.")
    return {"authorization": f"Bearer {text.strip()}"}


def given(options: Fields) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def _named_for_api(fields: Fields) -> dict[str, object]:
    """Only the outermost names change, so a user's own keys stay as they are."""
    named: dict[str, object] = {}
    for name, value in fields.items():
        if isinstance(value, datetime):
            if value.utcoffset() is None:
                refuse(f"{name} has no time zone. Give one, as in datetime.now(timezone.utc).")
            value = round(value.timestamp() * 1000)
        named[re.sub(r"_([a-z])", lambda match: match[1].upper(), name)] = value
    return named


def query(fields: Fields) -> str:
    named = {name: json.dumps(one) if isinstance(one, bool) else one for name, one in _named_for_api(fields).items()}
    try:
        return urlencode(named, doseq=True, quote_via=quote)
    except UnicodeEncodeError as error:
        refuse(f"{error.object!r} has a lone surrogate, which a URL cannot hold.")


def _as_dict(value: object) -> dict[object, object]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def _json(value: object) -> str:
    try:
        return json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"), default=_as_dict)
    except (TypeError, ValueError, RecursionError) as error:
        refuse(f"The request is not JSON: {error}.")


def body(fields: Fields) -> bytes:
    # The escape that this gives a lone surrogate is JSON's own.
    return _json(_named_for_api(fields)).encode(errors="backslashreplace")


def check_integers(value: object) -> None:
    """Devices hold numbers as doubles, and would round a 64-bit id without a word."""

    def check(digits: str) -> None:
        if abs(int(digits)) > _LARGEST_EXACT_INTEGER:
            refuse(f"{digits} is too large to be stored exactly. Store it as a string.")

    json.loads(_json(value), parse_int=check)


def _as_sent(response: object) -> object:
    if isinstance(response, list | tuple):
        return [_as_sent(event) for event in response]
    if isinstance(response, SdkResponse):
        return response.model_dump(mode="json", by_alias=True, exclude_none=True)
    if not isinstance(response, Mapping):
        refuse(f"Give a provider's response, or a list of its stream's events, not a {type(response).__name__}.")
    return response


def said(message: Said | None, format: Format | None) -> Fields:
    """The fields of `step` and `finish` for text, a message, or a provider's response."""
    if message is None:
        return {}
    if isinstance(message, str):
        return {"message": {"role": "assistant", "content": message}}
    if format:
        return {"response": _as_sent(message), "format": format}
    if not isinstance(message, Mapping):
        refuse('Give text or a message, or name the format of this response, as in format="anthropic".')
    return {"message": message}
