# Generated from ../_async by scripts/generate_sync.py. Do not edit.
from collections.abc import Generator, Sequence

from typing_extensions import Unpack

from .. import _encode
from .. import types as t
from ..types import Json, JsonLike, Source
from .routes import Routes
from .thread import Thread


class Space:
    """One memory: its facts, notes and threads. A write has reached the server's disk when it returns."""

    def __init__(self, name: str, routes: Routes) -> None:
        self.name = name
        self._routes = routes

    def write(
        self, writes: Sequence[t.Write], *, source: Source | None = None, **options: Unpack[t.WriteOptions]
    ) -> t.Written:
        """Stores the writes as one commit, all or nothing. Give `source` here, or in each write."""
        _encode.check_integers(writes)
        return self._routes.once(t.Written, "write", {"writes": writes, "source": source, **options})

    def set(self, key: str, value: JsonLike, *, source: Source, **options: Unpack[t.WriteOptions]) -> t.Written:
        """Sets a fact, a text, a maximum or a minimum."""
        return self.write([{"op": "set", "key": key, "value": value}], source=source, **options)

    def add(self, key: str, value: JsonLike, *, source: Source, **options: Unpack[t.WriteOptions]) -> t.Written:
        """Adds a member to a set."""
        return self.write([{"op": "add", "key": key, "value": value}], source=source, **options)

    def remove(self, key: str, value: JsonLike, *, source: Source, **options: Unpack[t.WriteOptions]) -> t.Written:
        """Removes a member from a set."""
        return self.write([{"op": "remove", "key": key, "value": value}], source=source, **options)

    def append(self, key: str, value: JsonLike, *, source: Source, **options: Unpack[t.WriteOptions]) -> t.Written:
        """Appends an entry to a list."""
        return self.write([{"op": "append", "key": key, "value": value}], source=source, **options)

    def increment(self, key: str, by: int = 1, *, source: Source, **options: Unpack[t.WriteOptions]) -> t.Written:
        """Adds to a counter."""
        return self.write([{"op": "increment", "key": key, "value": by}], source=source, **options)

    def retract(self, key: str, *, source: Source, **options: Unpack[t.WriteOptions]) -> t.Written:
        """Says that a key no longer holds. Its history stays."""
        return self.write([{"op": "retract", "key": key}], source=source, **options)

    def resolve(self, key: str, value: JsonLike, *, source: Source, **options: Unpack[t.WriteOptions]) -> t.Written:
        """Settles a conflict on this value."""
        return self.write([{"op": "resolve", "key": key, "value": value}], source=source, **options)

    def get(self, key: str, default: Json = None, **options: Unpack[t.ViewOptions]) -> Json:
        """A key's value, or `default` if it has none."""
        facts = (self.facts(key, **options))["facts"]
        return facts[0]["value"] if facts else default

    def values(self, prefix: str = "", **options: Unpack[t.ViewOptions]) -> dict[str, Json]:
        """Every key's value, as of one moment."""
        pages = [self.facts(prefix=prefix, **options)]
        while "next" in pages[-1]:
            pages.append(self.facts(prefix=prefix, version=pages[0]["version"], cursor=pages[-1]["next"]))
        return {fact["key"]: fact["value"] for page in pages for fact in page["facts"]}

    def facts(self, *keys: str, **options: Unpack[t.FactsOptions]) -> t.FactsPage:
        """A page of facts, with their conflicts and the `version` that was read. With no keys, it reads all."""
        return self._routes.get(t.FactsPage, "facts", {"key": keys, **options})

    def history(
        self, key: str | None = None, *, actor: str | None = None, **options: Unpack[t.PageOptions]
    ) -> t.HistoryPage:
        """A page of commits, newest first."""
        return self._routes.get(t.HistoryPage, "history", {"key": key, "actor": actor, **options})

    def note(self, text: str, *, source: Source, **options: Unpack[t.NoteOptions]) -> t.Noted:
        """Remembers raw text. Packs and turns show it until a consolidator has made facts of it."""
        return self._routes.once(t.Noted, "notes", {"text": text, "source": source, **options})

    def notes(self, *, limit: int | None = None) -> t.Notes:
        """The notes that are yet to be consolidated, oldest first."""
        return self._routes.get(t.Notes, "notes", {"limit": limit})

    def pack(self, query: str | None = None, **options: Unpack[t.PackOptions]) -> t.Pack:
        """The memory as text for a prompt. `query` says what to keep first when the budget is short."""
        return self._routes.post(t.Pack, "pack", {"query": query, **options})

    def search(self, query: str, **options: Unpack[t.SearchOptions]) -> t.Found:
        """Searches facts, notes and messages, best first."""
        return self._routes.post(t.Found, "search", {"query": query, **options})

    def erase(self, *, idempotency_key: str | None = None, **target: Unpack[t.EraseOptions]) -> t.Erasure:
        """Deletes a key, a member, a message, a thread or everything, for good and on every device."""
        # To leave out a `message` that is None would widen the erasure to its whole thread.
        return self._routes.once(t.Erasure, "erase", {"idempotency_key": idempotency_key}, verbatim=target)

    def delete(self) -> None:
        """Deletes the space for good, and has its devices clear themselves. The token needs the right `admin`."""
        self._routes.post(object, "delete", {"space": self.name}, writes=True)

    def reopen(self) -> None:
        """Lets a deleted space be used again, empty. The token must have been issued since the deletion."""
        self._routes.post(object, "reopen", {"space": self.name}, writes=True)

    def thread(self, id: str) -> Thread:
        """A conversation. It sends nothing, so any id can be opened."""
        return Thread(id, self._routes)

    def threads(self, *, archived: bool | None = None, **options: Unpack[t.PageOptions]) -> t.ThreadsPage:
        """A page of threads: those that are pinned, and then the most recently updated."""
        return self._routes.get(t.ThreadsPage, "threads", {"archived": archived, **options})

    def events(self) -> Generator[t.Event, None]:
        """Tells which facts change, until you close it. After a break it connects again, and starts with `ready`."""
        return self._routes.events({})
