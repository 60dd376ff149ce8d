"""Calls a function at intervals in the background, until it returns False. It has no common form for both clients."""

import asyncio
import threading
from collections.abc import Awaitable, Callable


class Repeater:
    def __init__(self, seconds: float, call: Callable[[], bool]) -> None:
        self._stopped = threading.Event()

        def run() -> None:
            while not self._stopped.wait(seconds) and call():
                pass

        threading.Thread(target=run, name="factweave-lease", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()


class AsyncRepeater:
    def __init__(self, seconds: float, call: Callable[[], Awaitable[bool]]) -> None:
        async def run() -> None:
            await asyncio.sleep(seconds)
            while await call():  # noqa: ASYNC110
                await asyncio.sleep(seconds)

        self._task = asyncio.create_task(run(), name="factweave-lease")

    def stop(self) -> None:
        self._task.cancel()
