from collections.abc import AsyncGenerator, Sequence
from datetime import timedelta
from typing import Literal, overload

from typing_extensions import NotRequired, TypedDict, Unpack

from .. import types as t
from .._encode import Fields, refuse
from .reply import AsyncReply
from .routes import Answer, AsyncRoutes


class _Leased(TypedDict):
    reply: NotRequired[str]
    approved: list[t.ToolCallPart]


class AsyncThread:
    """A conversation, which every device of the space shares."""

    def __init__(self, id: str, routes: AsyncRoutes) -> None:
        self.id = id
        self._routes = routes

    async def messages(self, *, limit: int | None = None, before: str | None = None) -> t.MessagesPage:
        """The last messages, or those before an id, with the thread's info and the reply that is owed."""
        return await self._routes.get(t.MessagesPage, "messages", {"thread": self.id, "limit": limit, "before": before})

    async def append(
        self, message: t.Message, *, said_at: t.Time | None = None, **options: Unpack[t.Once]
    ) -> t.Appended:
        """Appends a message that wants no reply, or the result that a paused reply waits for."""
        return await self._once(t.Appended, "messages", {"message": message, "said_at": said_at, **options})

    async def ask(
        self,
        content: t.Content,
        *,
        id: str | None = None,
        utc_offset: timedelta | None = None,
        **options: Unpack[t.Once],
    ) -> t.Appended:
        """Appends a user's message that wants a reply. `utc_offset` is how far the user's clock is ahead of UTC."""
        if not isinstance(utc_offset, timedelta | None):
            refuse("utc_offset must be a timedelta, such as timedelta(hours=1).")
        minutes = None if utc_offset is None else utc_offset // timedelta(minutes=1)
        return await self._once(t.Appended, "ask", {"content": content, "id": id, "utc_offset": minutes, **options})

    async def update(self, *, idempotency_key: str | None = None, **changes: Unpack[t.ThreadChanges]) -> t.Stored:
        """Changes the title and the like. A field that is left out stays, and None clears one."""
        fields = {"thread": self.id, "idempotency_key": idempotency_key}
        return await self._routes.once(t.Stored, "threads", fields, verbatim=changes)

    async def stop(self, **options: Unpack[t.Once]) -> t.TurnState:
        """Stops the reply that is owed, and keeps what it has streamed."""
        return await self._once(t.TurnState, "turn", {"action": "stop", **options})

    async def retry(self, **options: Unpack[t.Once]) -> t.TurnState:
        """Asks again for a reply that failed or was stopped."""
        return await self._once(t.TurnState, "turn", {"action": "retry", **options})

    async def regenerate(self, message_id: str | None = None, **options: Unpack[t.Once]) -> t.TurnState:
        """Asks for another reply in place of this one, or of the last."""
        return await self._once(t.TurnState, "turn", {"action": "regenerate", "id": message_id, **options})

    async def edit(self, message_id: str, content: t.Content, **options: Unpack[t.Once]) -> t.TurnState:
        """Starts a branch with a new version of a message."""
        return await self._once(
            t.TurnState, "turn", {"action": "edit", "id": message_id, "content": content, **options}
        )

    async def approve(self, call_id: str, **options: Unpack[t.Once]) -> t.TurnState:
        """Lets a tool call run that waits for approval."""
        return await self._once(t.TurnState, "turn", {"action": "approve", "id": call_id, **options})

    async def deny(self, call_id: str, reason: str | None = None, **options: Unpack[t.Once]) -> t.TurnState:
        """Refuses a tool call that waits for approval. The model is told the reason."""
        return await self._once(t.TurnState, "turn", {"action": "deny", "id": call_id, "reason": reason, **options})

    @overload
    async def prepare(
        self,
        format: Literal["text"],
        *,
        messages: Sequence[t.Message] | None = None,
        **options: Unpack[t.PrepareOptions],
    ) -> t.TextTurn: ...
    @overload
    async def prepare(
        self,
        format: t.Format | Literal["neutral"],
        *,
        messages: Sequence[t.Message] | None = None,
        **options: Unpack[t.PrepareOptions],
    ) -> t.Turn: ...
    async def prepare(
        self, format: str, *, messages: Sequence[t.Message] | None = None, **options: Unpack[t.PrepareOptions]
    ) -> object:
        """Builds the next request, with no lease. Give `messages` if you keep the conversation yourself."""
        fields = {"thread": self.id, "format": format, "messages": messages, **options}
        return await self._routes.post(object, "prepare", fields)

    async def lease(self, *, seconds: float = 60, handoff: str | None = None) -> AsyncReply | None:
        """
        Takes the turn that waits. None if nothing waits, or another peer has it.

        If this process dies, another peer can take over within `seconds`.
        """
        leased = await self._once(_Leased, "lease", {"lease_ms": round(seconds * 1000), "handoff": handoff})
        return AsyncReply(self._routes, leased["reply"], leased["approved"], seconds) if "reply" in leased else None

    def events(self) -> AsyncGenerator[t.Event, None]:
        """Follows this thread and the facts, until you close it. After a break it starts again with `ready`."""
        return self._routes.events({"thread": self.id})

    async def _once(self, answer: type[Answer], route: str, fields: Fields) -> Answer:
        return await self._routes.once(answer, route, {"thread": self.id, **fields})
