"""The shapes of messages and answers, whose keys are the HTTP API's, and of keyword arguments."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Literal, Protocol, TypeAlias, runtime_checkable

from typing_extensions import NotRequired, TypeAliasType, TypedDict

Json = TypeAliasType("Json", "bool | int | float | str | list[Json] | dict[str, Json] | None")
JsonLike = TypeAliasType("JsonLike", "bool | int | float | str | Sequence[JsonLike] | Mapping[str, JsonLike] | None")
"""What can be sent as JSON. Unlike `Json`, it admits a `list[str]` or a tuple."""

Source: TypeAlias = Literal["stated", "observed", "inferred"]
"""`stated` outranks `observed`, which outranks `inferred`."""
Time: TypeAlias = datetime | str | int
"""A datetime with a time zone, ISO 8601 text, or epoch milliseconds."""
Token: TypeAlias = str | Callable[[], str]
"""A function is called before each try, so it can renew the token."""
Role: TypeAlias = Literal["user", "assistant", "tool"]
Format: TypeAlias = Literal["anthropic", "openai", "openai-responses", "gemini"]
HitKind: TypeAlias = Literal["fact", "document", "note", "message"]


@runtime_checkable
class SdkResponse(Protocol):
    """A pydantic model, as the providers' SDKs return."""

    def model_dump(self, *, mode: Literal["json"], by_alias: bool, exclude_none: bool) -> Mapping[str, object]: ...


# Messages


class _Extensible(TypedDict):
    extra: NotRequired[Json]


class TextPart(_Extensible):
    type: Literal["text"]
    text: str
    signature: NotRequired[str]


class ThinkingPart(_Extensible):
    type: Literal["thinking"]
    text: str
    signature: NotRequired[str]
    redacted: NotRequired[str]
    id: NotRequired[str]
    provider: NotRequired[str]


class ToolCallPart(_Extensible):
    type: Literal["tool-call"]
    id: str
    name: str
    input: Json
    """An object, or the JSON text that the model wrote."""
    signature: NotRequired[str]


class ToolResultPart(_Extensible):
    type: Literal["tool-result"]
    id: str
    output: Json
    isError: NotRequired[bool]
    denied: NotRequired[Literal[True]]
    about: NotRequired[list[str]]
    file: NotRequired[dict[str, Json]]


class AttachmentPart(_Extensible):
    type: Literal["attachment"]
    url: str
    mediaType: str
    name: NotRequired[str]
    signature: NotRequired[str]
    file: NotRequired[dict[str, Json]]


class OpaquePart(_Extensible):
    type: Literal["opaque"]
    provider: NotRequired[str]
    standsAlone: NotRequired[Literal[True]]
    file: NotRequired[dict[str, Json]]


Part: TypeAlias = TextPart | ThinkingPart | ToolCallPart | ToolResultPart | AttachmentPart | OpaquePart
Content: TypeAlias = str | list[Part]


class Message(_Extensible):
    role: Role
    content: Content
    id: NotRequired[str]


class StoredMessage(_Extensible):
    id: str
    role: Role
    content: Content
    saidAt: int
    stopped: NotRequired[Literal[True]]


Piece: TypeAlias = str | TextPart | ThinkingPart | ToolCallPart | ToolResultPart
"""What a reply streams. A string is text, and the `input` of a tool call is the next of its JSON text."""


# What is sent


class Evidence(TypedDict, total=False):
    thread: str
    messages: list[str]
    quote: str


class Write(TypedDict):
    """One write of a commit. It takes the commit's provenance where it has none of its own."""

    op: Literal["set", "add", "remove", "append", "increment", "retract", "resolve"]
    key: str
    value: NotRequired[JsonLike]
    kind: NotRequired[Literal["fact", "text", "max", "min"]]
    source: NotRequired[Source]
    confidence: NotRequired[float]
    saidAt: NotRequired[str | int]
    validFrom: NotRequired[str | int]
    validTo: NotRequired[str | int]
    session: NotRequired[str]
    step: NotRequired[str | int]
    evidence: NotRequired[Evidence]
    idempotencyKey: NotRequired[str]


class Tool(TypedDict):
    name: str
    description: str
    inputSchema: Mapping[str, JsonLike]
    strict: NotRequired[bool]


class Section(TypedDict):
    name: str
    text: str
    changes: NotRequired[Literal["rarely", "often"]]
    private: NotRequired[bool]


# Keyword arguments. One that is None counts as left out, unless its type here has no None.


class Once(TypedDict, total=False):
    idempotency_key: str | None
    """Calls that share it count once. Default: a new one, which covers this call's own retries."""


class NoteOptions(Once, total=False):
    said_at: Time | None
    session: str | None
    step: str | int | None
    evidence: Evidence | None


class WriteOptions(NoteOptions, total=False):
    confidence: float | None
    valid_from: Time | None
    valid_to: Time | None
    based_on: str | None
    """The `version` that the writer read. The write replaces only what was in it."""
    if_unchanged: bool | list[str] | None
    """Raise `StaleReadError` if the written keys, or those listed, have changed since `based_on`."""


class ViewOptions(TypedDict, total=False):
    as_of: Time | None
    known_at: Time | None
    version: str | None


class PageOptions(TypedDict, total=False):
    limit: int | None
    cursor: str | None
    """The `next` of the page before."""


class FactsOptions(ViewOptions, PageOptions, total=False):
    prefix: str | None
    explain: bool | None


class PackOptions(TypedDict, total=False):
    token_budget: int | None
    after: list[str] | None
    """Receipts whose writes must be in the text."""
    min_seq: int | None
    epoch: str | None
    handoff: str | None


class SearchOptions(TypedDict, total=False):
    limit: int | None
    kinds: list[HitKind] | None
    prefix: str | None


class EraseOptions(TypedDict, total=False):
    key: str
    member: JsonLike
    message: str
    thread: str
    space: str
    """Everything. Repeat the space's name, as a check."""
    dry_run: bool
    cited_messages: bool
    citing_facts: bool


class ThreadChanges(TypedDict, total=False):
    title: str | None
    archived: bool | None
    pinned: bool | None
    metadata: Mapping[str, JsonLike] | None
    made_from: list[str]


class PrepareOptions(TypedDict, total=False):
    provider: str | None
    """With the format `openai`: another provider of Chat Completions, such as `deepseek`."""
    instructions: str | None
    tools: Sequence[Tool] | None
    sections: Sequence[Section] | None
    recall: bool | None
    dates: bool | None
    token_budget: int | None
    context_window: int | None
    after: list[str] | None
    handoff: str | None


# Answers


class SyncPoint(TypedDict):
    seq: int
    epoch: str


class Stored(SyncPoint):
    receipt: str
    """Names the commit. Pass it in `after`."""


class Written(Stored):
    outranked: list[str]
    """Keys on which the write was kept, but lost to another claim."""


class Noted(Stored):
    noteId: str


class Appended(Stored):
    message: StoredMessage


class Reading(TypedDict):
    claims: list[str]
    at: int
    stale: bool


class Claim(TypedDict):
    id: str
    commit: str
    key: str
    op: str
    value: NotRequired[Json]
    source: Source
    confidence: float
    saidAt: int
    recordedAt: int
    actor: NotRequired[str]
    session: NotRequired[str]
    step: NotRequired[str | float]
    evidence: NotRequired[Evidence]
    idempotencyKey: NotRequired[str]
    validFrom: NotRequired[int]
    validTo: NotRequired[int]
    replaces: list[str]
    read: Reading


class Fact(TypedDict):
    key: str
    kind: str
    value: Json
    claims: NotRequired[list[Claim]]


class Conflict(TypedDict):
    key: str
    claims: list[Claim]


class FactsPage(SyncPoint):
    facts: list[Fact]
    conflicts: list[Conflict]
    next: NotRequired[str]
    version: str
    lostRecords: int


class Commit(TypedDict):
    commit: str
    actor: NotRequired[str]
    session: NotRequired[str]
    recordedAt: int
    claims: list[Claim]
    others: dict[str, int]


class HistoryPage(SyncPoint):
    entries: list[Commit]
    next: NotRequired[str]


class Note(TypedDict):
    id: str
    text: str
    source: Source
    saidAt: int
    commit: str


class Notes(SyncPoint):
    notes: list[Note]
    count: int


class Pack(TypedDict):
    text: str
    coveredSeq: int
    epoch: NotRequired[str]
    freshnessLagMs: float
    version: str
    tokens: int
    omitted: list[str]
    omittedCount: int


class Hit(TypedDict):
    kind: HitKind
    key: str
    id: str
    text: str
    value: Json
    source: Source
    saidAt: int
    score: float
    thread: NotRequired[str]
    role: NotRequired[str]
    outdated: NotRequired[list[str]]


class Found(TypedDict):
    hits: list[Hit]
    partial: NotRequired[str]


class Erasure(TypedDict):
    receipt: NotRequired[str]
    seq: NotRequired[int]
    epoch: NotRequired[str]
    keys: list[str]
    records: dict[str, int]
    urls: NotRequired[list[str]]
    repeated: NotRequired[Literal[True]]
    """An earlier try has erased it, so the lists are empty."""


class ThreadInfo(TypedDict, total=False):
    title: str
    archived: bool
    pinned: bool
    metadata: dict[str, Json]


class ListedThread(ThreadInfo):
    id: str
    updatedAt: int
    lastMessage: NotRequired[StoredMessage]


class ThreadsPage(TypedDict):
    threads: list[ListedThread]
    next: NotRequired[str]


class WaitingCall(ToolCallPart):
    needs: Literal["approval", "input"]
    approved: NotRequired[bool]


class Live(TypedDict):
    """The reply that is owed."""

    status: Literal["waiting", "answering", "paused", "failed"]
    question: str
    by: NotRequired[str]
    parts: list[Part]
    calls: list[WaitingCall]
    error: NotRequired[str]


class TurnState(TypedDict):
    live: NotRequired[Live]


class MessagesPage(ThreadInfo, TurnState):
    messages: list[StoredMessage]
    hasEarlier: bool


class Tokens(TypedDict):
    total: int
    cached: int
    memory: int


class Pressure(TypedDict):
    ratio: float
    high: bool


class _Turn(TypedDict):
    version: str
    """What the model is told. Pass it as `based_on` to the writes that come of it."""
    rebase: NotRequired[str]
    """Why it does not extend the last request."""
    tokens: Tokens
    pressure: NotRequired[Pressure]


class Turn(_Turn):
    request: dict[str, Json]
    """Add the model and your settings, and send it."""


class TextTurn(_Turn):
    request: str


# Events


class ReadyEvent(TypedDict):
    """Starts each connection. What changed while there was none is not told, so read the facts again."""

    event: Literal["ready"]
    data: dict[str, Json]


class ChangedKeys(TypedDict):
    keys: list[str]


class FactsEvent(TypedDict):
    event: Literal["facts"]
    data: ChangedKeys


class ChangedMessages(TypedDict):
    """Keep `keep` of the messages that you were sent, and add these."""

    keep: int
    messages: list[StoredMessage]


class MessagesEvent(TypedDict):
    event: Literal["messages"]
    data: ChangedMessages


class InfoEvent(TypedDict):
    event: Literal["info"]
    data: ThreadInfo


class LiveEvent(TypedDict):
    event: Literal["live"]
    data: Live | None


class AddedText(TypedDict):
    """Add the text to that one of the live reply's parts."""

    index: int
    text: str


class TextEvent(TypedDict):
    event: Literal["text"]
    data: AddedText


Event: TypeAlias = ReadyEvent | FactsEvent | MessagesEvent | InfoEvent | LiveEvent | TextEvent
