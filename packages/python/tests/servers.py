"""The real server, from its source and on loopback, and a network that loses answers."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[3]
CLI = ["node", "--import", "tsx", "packages/cli/main.ts"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("FACTWEAVE_")} | {
    "FACTWEAVE_SECRET": "a secret for tests, of more than 32 bytes"
}


def sign(*flags: str) -> str:
    return subprocess.check_output([*CLI, "token", *flags], cwd=ROOT, env=ENVIRONMENT, text=True).strip()


class Server:
    def __init__(self, folder: Path, *flags: str) -> None:
        self.log = folder / "log"
        self._command = [*CLI, "serve", "--data", str(folder / "data"), "--log-level", "error", *flags]
        self.start(0)

    def start(self, port: int) -> None:
        with self.log.open("a") as log:
            command = [*self._command, "--port", str(port)]
            self._process = subprocess.Popen(command, cwd=ROOT, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=log)
        with self._process.stdout as output:
            self.url = output.readline().decode().strip()
        assert self.url.startswith("ws://127.0.0.1:"), self.log.read_text()
        self.http_url = self.url.replace("ws", "http", 1)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def restart(self) -> None:
        self.kill()
        self.start(httpx.URL(self.url).port)


class Network(httpx.BaseTransport, httpx.AsyncBaseTransport):
    """Carries requests over real sockets, for either client."""

    def __init__(self) -> None:
        self.requests: list[httpx.Request] = []
        self.faults: list[Callable[[], httpx.Response]] = []
        """Each replaces the next answer, after the server has given it."""
        # The server has no TLS, and to load the certificates would take longer than most tests.
        self._sync = httpx.HTTPTransport(verify=False)
        self._async = httpx.AsyncHTTPTransport(verify=False)

    def lose_answer(self, meanwhile: Callable[[], object] = lambda: None) -> None:
        def fault() -> httpx.Response:
            meanwhile()
            raise httpx.ReadError("The connection broke.")

        self.faults.append(fault)

    def answer(self, status: int, **options) -> None:
        self.faults.append(lambda: httpx.Response(status, **options))

    def handle_request(self, request):
        self.requests.append(request)
        response = self._sync.handle_request(request)
        if not self.faults:
            return response
        response.close()
        return self.faults.pop(0)()

    async def handle_async_request(self, request):
        self.requests.append(request)
        response = await self._async.handle_async_request(request)
        if not self.faults:
            return response
        await response.aclose()
        return self.faults.pop(0)()

    def close(self) -> None:
        self._sync.close()

    async def aclose(self) -> None:
        await self._async.aclose()
