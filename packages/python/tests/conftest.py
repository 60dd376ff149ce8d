from contextlib import ExitStack
from uuid import uuid4

import httpx
import pytest
from anyio.from_thread import start_blocking_portal

from blocking import Blocking
from factweave import AsyncClient, Client, _failures
from servers import Network, Server, sign


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"), "--path", "/memory")
    yield server
    server.kill()
    # Some tests wait in vain on purpose.
    assert [line for line in server.log.read_text().splitlines() if '"code":"timeout"' not in line] == []


@pytest.fixture(scope="session")
def token():
    return sign("--space", "*", "--actor", "Zoë/agent", "--private", "--admin")


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(_failures, "_FIRST_DELAY", 0.001)


@pytest.fixture
def network():
    return Network()


@pytest.fixture(params=["sync", "async"])
def connect(request, server, token, network):
    """Makes a client. Every test that uses it runs with both kinds."""
    with ExitStack() as stack:
        portal = stack.enter_context(start_blocking_portal()) if request.param == "async" else None
        if portal:
            http = stack.enter_context(portal.wrap_async_context_manager(httpx.AsyncClient(transport=network)))
        else:
            http = stack.enter_context(httpx.Client(transport=network))

        def connect(url=server.url, token=token, **options):
            client = (AsyncClient if portal else Client)(url, token, **{"http_client": http, **options})
            return stack.enter_context(Blocking(client, portal))

        yield connect


@pytest.fixture
def memory(connect):
    return connect().space(uuid4().hex)


@pytest.fixture
def thread(memory):
    return memory.thread("chat")


@pytest.fixture(scope="session")
def second_client(server, token):
    with Client(server.url, token) as client:
        yield client


@pytest.fixture
def other(second_client, memory):
    """The same space, over a sound network."""
    return second_client.space(memory.name)
