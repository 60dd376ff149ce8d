# Generated from ../_async by scripts/generate_sync.py. Do not edit.
from collections.abc import Sequence
from contextlib import suppress
from threading import Lock
from types import TracebackType
from typing import Literal, overload

from typing_extensions import Self, TypedDict, Unpack

from .. import _encode, _failures
from .. import types as t
from .._encode import Fields, Said
from .._repeat import Repeater
from ..errors import FactweaveError, StoppedError
from .routes import Answer, Routes

_RENEWALS_PER_LEASE = 3
# Every device can read the reason, and an exception's own words may hold secrets.
_FAILED = "The reply failed."


class _Progress(TypedDict):
    stopped: bool


class _Step(TypedDict):
    message: t.StoredMessage


def _text_of(piece: t.Piece) -> str:
    if isinstance(piece, str):
        return piece
    return piece["text"] if piece["type"] == "text" else ""


class Reply:
    """
    A leased turn. Use it as a context manager, which renews the lease in the background and ends the turn.

    A stop by the user leaves the block quietly. Any other exception shows the turn as failed, and is raised.
    """

    approved: list[t.ToolCallPart]
    """Calls that the user has approved. Run them, and store their results, before you prepare."""

    def __init__(self, routes: Routes, reply: str, approved: list[t.ToolCallPart], seconds: float) -> None:
        self.approved = approved
        self._routes = routes
        self._reply = reply
        self._seconds = seconds
        # The server tells a retry from the next call by these counts, so calls that move them take turns.
        self._lock = Lock()
        self._steps = 0
        self._frames = 0
        self._unstored = ""
        self._is_finished = False

    @overload
    def prepare(self, format: Literal["text"], **options: Unpack[t.PrepareOptions]) -> t.TextTurn: ...
    @overload
    def prepare(self, format: t.Format | Literal["neutral"], **options: Unpack[t.PrepareOptions]) -> t.Turn: ...
    def prepare(self, format: str, **options: Unpack[t.PrepareOptions]) -> object:
        """Builds the next request. It extends the last one, whoever built that."""
        return self._routes.post(object, "prepare", {"reply": self._reply, "format": format, **options})

    def stream(self, *given: t.Piece | None) -> None:
        """Shows the pieces on every device, passing over `None`. Raises `StoppedError` once the user has stopped."""
        pieces = [piece for piece in given if piece is not None]
        with self._lock:
            progress = self._post(_Progress, "stream", {"pieces": pieces, "n": self._frames})
            self._frames += bool(pieces)
            if progress["stopped"]:
                raise StoppedError("stopped", "The reply was stopped.")
            self._unstored += "".join(map(_text_of, pieces))

    def step(
        self,
        message: Said,
        *,
        format: t.Format | None = None,
        provider: str | None = None,
        approval: Sequence[str] | None = None,
        input: Sequence[str] | None = None,
    ) -> t.StoredMessage:
        """
        Stores the model's tool calls before you run them, and then their results.

        Give a message, or a provider's response with its `format`. `approval` and `input` list the calls that wait
        for the user.
        """
        fields = {**_encode.said(message, format), "provider": provider, "approval": approval, "input": input}
        with self._lock:
            stored = self._post(_Step, "step", fields)
            self._steps += 1
            self._unstored = ""
        return stored["message"]

    def finish(
        self, message: Said | None = None, *, format: t.Format | None = None, provider: str | None = None
    ) -> bool:
        """
        Stores the last message, and lets go of the lease. Returns whether the user had stopped the reply.

        Give text, a message, or a provider's response with its `format`. Default: the text that was streamed since
        the last step.
        """
        last = (self._unstored or None) if message is None else message
        return self._end({**_encode.said(last, format), "provider": provider})

    def fail(self, reason: str = _FAILED) -> None:
        """Shows the turn as failed, and lets go of the lease. Every device can read the reason."""
        self._end({"error": reason})

    def __enter__(self) -> Self:
        self._renewer = Repeater(self._seconds / _RENEWALS_PER_LEASE, self._renew)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        self._renewer.stop()
        if self._is_finished:
            return False
        if error is None:
            self.finish()
        # After an interrupt or a cancellation the lease lapses instead, and another peer takes over.
        elif isinstance(error, Exception):
            with suppress(FactweaveError):
                (self.finish() if isinstance(error, StoppedError) else self.fail())
        return isinstance(error, StoppedError)

    def _end(self, fields: Fields) -> bool:
        with self._lock:
            progress = self._post(_Progress, "finish", fields)
            self._is_finished = True
        return progress["stopped"]

    def _renew(self) -> bool:
        """Whether to go on renewing. The caller hears of a lost lease at its own next call."""
        try:
            self._post(_Progress, "stream", {})
        except FactweaveError as error:
            return _failures.is_passing(error)
        return True

    def _post(self, answer: type[Answer], route: str, fields: Fields) -> Answer:
        return self._routes.post(answer, route, {"reply": self._reply, "step": self._steps, **fields}, writes=True)
