"""Lets one test drive either client, and holds each answer to the type that its method declares."""

import inspect
from functools import cache

from anyio.from_thread import BlockingPortal
from pydantic import TypeAdapter

from factweave import types

adapter = cache(TypeAdapter)


def checked(declared, answer):
    """Fails on a missing key, a wrong type, or a key that the type does not have."""
    if getattr(declared, "__module__", None) == types.__name__ or declared is types.Event:
        adapter(declared).validate_python(answer, strict=True, extra="forbid")
    return answer


class Blocking:
    """Stands for an object of a client. An async one runs on the portal's event loop."""

    def __init__(self, target, portal: BlockingPortal | None) -> None:
        self._target = target
        self._portal = portal

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if not inspect.ismethod(member):
            return member
        declared = member.__annotations__.get("return")
        return lambda *args, **options: self._wrap(checked(declared, self._run(lambda: member(*args, **options))))

    def __enter__(self):
        return self.__getattr__("__aenter__" if self._portal else "__enter__")()

    def __exit__(self, *error):
        return self.__getattr__("__aexit__" if self._portal else "__exit__")(*error)

    def _run(self, call):
        async def settle():
            result = call()
            return await result if inspect.isawaitable(result) else result

        return self._portal.call(settle) if self._portal else call()

    def _wrap(self, result):
        if inspect.isgenerator(result) or inspect.isasyncgen(result):
            return self._events(result)
        return Blocking(result, self._portal) if type(result).__module__.startswith("factweave.") else result

    def _events(self, events):
        try:
            while True:
                yield checked(types.Event, self._run(events.__anext__ if self._portal else events.__next__))
        finally:
            self._run(events.aclose if self._portal else events.close)
