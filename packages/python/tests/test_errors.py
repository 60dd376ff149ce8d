import pickle
from datetime import datetime

import pytest

import factweave
from factweave import InvalidRequestError
from servers import Server, sign


@pytest.fixture(scope="session")
def read_only():
    return sign("--space", "u1", "--actor", "reader", "--read-only")


def test_each_refusal_has_its_class_and_is_not_tried_again(connect, memory, thread, network, read_only):
    memory.set("city", "Lisbon", source="stated")
    refusals = [
        ("UnauthorizedError", "unauthorized", 401, lambda: connect(token=None).space("u1").facts()),
        ("UnauthorizedError", "unauthorized", 401, lambda: next(connect().space("u1", "bad").events())),
        ("ForbiddenError", "forbidden", 403, lambda: connect().space("u1", read_only).thread("a").ask("Hi")),
        ("NotFoundError", "not_found", 404, lambda: thread.approve("none")),
        ("InvalidRequestError", "wrong_kind", 422, lambda: memory.increment("city", source="stated")),
        ("InvalidRequestError", "missing_source", 400, lambda: memory.write([{"op": "retract", "key": "city"}])),
        ("InvalidRequestError", "invalid_argument", 400, lambda: memory.pack(token_budgte=5)),
        ("LimitExceededError", "limit_exceeded", 413, lambda: memory.set("a", "x" * 2**21, source="stated")),
        ("LimitExceededError", "limit_exceeded", 413, lambda: memory.note("x" * 2**25, source="stated")),
        ("LimitExceededError", "limit_exceeded", 431, lambda: memory.facts(*["k" * 1000] * 20)),
    ]
    for name, code, status, call in refusals:
        network.requests.clear()
        with pytest.raises(getattr(factweave, name)) as failed:
            call()
        copy = pickle.loads(pickle.dumps(failed.value))
        assert (copy.code, copy.status, copy.idempotency_key, len(network.requests)) == (code, status, None, 1)


def test_bad_arguments_are_refused_before_anything_is_sent(connect, memory, thread, network):
    ring = []
    ring.append(ring)
    wrong = [
        ("scheme", lambda: connect("localhost:8787")),
        ("query", lambda: connect("http://localhost/?a=1")),
        ("not valid", lambda: connect("http://localhost:port")),
        ("timeout", lambda: connect(timeout=61)),
        ("app_version", lambda: connect(app_version="2\r\nx: y")),
        ("retries", lambda: connect(retries=-1)),
        ("space's name", lambda: connect().space("")),
        ("space's name", lambda: connect().space(7)),
        ("surrogate", lambda: connect().space("\ud83d")),
        ("surrogate", lambda: memory.get("\ud83d")),
        ("token", lambda: connect(token="a\r\nx-b: c").space("u1").facts()),
        ("token", lambda: connect(token="Zoë").space("u1").facts()),
        ("time zone", lambda: memory.get("a", as_of=datetime(2020, 1, 1))),
        ("not JSON", lambda: memory.set("a", float("nan"), source="stated")),
        ("a set has", lambda: memory.set("a", {1}, source="stated")),
        ("Circular", lambda: memory.set("a", ring, source="stated")),
        ("exactly", lambda: memory.set("a", {"id": -(2**53) - 1}, source="stated")),
        ("URL", lambda: memory.facts(*["k" * 1000] * 70)),
        ("timedelta", lambda: thread.ask("Hi", utc_offset=60)),
    ]
    for cause, call in wrong:
        with pytest.raises(InvalidRequestError, match=cause):
            call()
    assert network.requests == []


@pytest.fixture(scope="session")
def demanding(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"), "--min-app-version", "2")
    yield server
    server.kill()


def test_names_its_app_version(connect, demanding):
    with pytest.raises(factweave.UpgradeRequiredError):
        connect(demanding.url, app_version=1).space("u1").values()
    assert connect(demanding.url, app_version=2).space("u1").values() == {}


def test_says_so_when_something_else_answers(connect, server, memory, network):
    with pytest.raises(factweave.NotFoundError, match="This is a factweave server"):
        connect(f"{server.url}/wrong", http_client=None).space("u1").facts()
    for call in (memory.facts, lambda: next(memory.events())):
        network.answer(200, html="<h1>Sign in</h1>")
        with pytest.raises(factweave.ServerError, match="The answer is not"):
            call()
