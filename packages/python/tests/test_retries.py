"""The server does the work, its answer is lost, and someone else acts before the client tries again."""

import httpx
import pytest

from chat import calls, live, result, said
from factweave import DeletedError, ErasedError, RateLimitedError, UnauthorizedError, UnavailableError, _failures
from servers import sign


@pytest.mark.parametrize(
    ("first", "meanwhile", "expected"),
    [
        (("increment", 2), ("increment", 5), 7),
        (("append", "a"), ("append", "b"), ["a", "b"]),
        (("add", "a"), ("remove", "a"), []),
        (("remove", "a"), ("add", "a"), ["a"]),
        (("set", "a"), ("set", "b"), "b"),
        (("resolve", "a"), ("set", "b"), "b"),
        (("retract",), ("set", "b"), "b"),
    ],
)
def test_a_write_counts_once(memory, other, network, first, meanwhile, expected):
    def write(space, op, *value):
        return getattr(space, op)("key", *value, source="stated")

    if first[0] in ("remove", "resolve", "retract"):
        write(other, meanwhile[0], "a")
    network.lose_answer(lambda: write(other, *meanwhile))
    write(memory, *first)
    assert (len(network.requests), memory.get("key", [])) == (2, expected)


def test_a_compare_and_swap_does_not_lose_to_its_own_first_try(memory, network):
    version = memory.facts()["version"]
    network.lose_answer()
    memory.set("seat", "1A", source="stated", based_on=version, if_unchanged=True)
    assert len(memory.history("seat")["entries"]) == 1


def test_a_note_counts_once(memory, network):
    network.lose_answer()
    note = memory.note("Hello", source="stated")
    assert [one["id"] for one in memory.notes()["notes"]] == [note["noteId"]]


def test_an_erasure_spares_what_came_after_it(memory, other, network):
    memory.set("city", "Lisbon", source="stated")
    network.lose_answer(lambda: other.set("city", "Porto", source="stated"))
    assert memory.erase(key="city")["repeated"]
    assert [entry["claims"][0]["value"] for entry in memory.history("city")["entries"]] == ["Porto"]


def test_a_retry_does_not_bring_back_what_was_erased(memory, other, network):
    def erase_once_seen():
        assert [other.get("city") for _ in range(10)] == ["Lisbon"] * 10
        other.erase(key="city")

    network.lose_answer(erase_once_seen)
    with pytest.raises(ErasedError):
        memory.set("city", "Lisbon", source="stated")
    assert memory.values() == {}


def test_deletes_and_reopens_a_space(connect, memory, network):
    memory.set("city", "Lisbon", source="stated")
    network.lose_answer()
    memory.delete()
    with pytest.raises(DeletedError):
        memory.values()
    # The token is older than the deletion.
    with pytest.raises(UnauthorizedError):
        memory.reopen()
    fresh = connect(token=sign("--space", "*", "--actor", "admin", "--admin")).space(memory.name)
    network.lose_answer()
    fresh.reopen()
    assert fresh.values() == {}
    with pytest.raises(UnauthorizedError):
        memory.values()


def test_a_title_does_not_replace_a_later_one(thread, other, network):
    network.lose_answer(lambda: other.thread(thread.id).update(title="Second"))
    thread.update(title="First")
    assert thread.messages()["title"] == "Second"


def test_a_whole_turn_in_which_every_answer_is_lost(thread, network):
    def twice(call, *args, **options):
        network.lose_answer()
        return call(*args, **options)

    twice(thread.append, {"role": "user", "content": "Hello"})
    twice(thread.ask, "Where?")
    reply = twice(thread.lease)
    twice(reply.step, calls("a"), approval=["a"])
    twice(reply.finish)
    twice(thread.approve, "a")
    reply = twice(thread.lease)
    assert [call["id"] for call in reply.approved] == ["a"]
    twice(reply.step, result("a"))
    assert twice(reply.prepare, "text") == reply.prepare("text")
    twice(reply.stream, "Try ")
    twice(reply.stream, "Ramiro")
    assert live(thread)["parts"] == [{"type": "text", "text": "Try Ramiro"}]
    twice(reply.finish)
    assert (said(thread), live(thread)) == (["Hello", "Where?", "tool-call a", "tool-result a", "Try Ramiro"], {})


def test_what_a_user_does_to_a_turn_counts_once(thread, other, network):
    worker = other.thread(thread.id)
    thread.ask("Where?", id="q")
    network.lose_answer(worker.retry)
    assert thread.stop()["live"]["status"] == "waiting"
    worker.lease().fail("First")
    network.lose_answer(lambda: worker.lease().fail("Second"))
    assert thread.retry()["live"]["error"] == "Second"
    network.lose_answer(lambda: worker.lease().finish("One"))
    assert (thread.edit("q", "When?"), said(thread)) == ({}, ["When?", "One"])
    network.lose_answer(lambda: worker.lease().finish("Two"))
    assert (thread.regenerate(), said(thread)) == ({}, ["When?", "Two"])


def test_a_write_outlasts_a_failing_proxy_with_a_fresh_token_for_each_try(connect, memory, token, network):
    for status in (429, 502, 503, 504):
        network.answer(status, text="<html>Sorry</html>")
    tokens = [token] * 5
    connect(token=tokens.pop).space(memory.name).increment("steps", source="observed")
    assert (tokens, memory.get("steps")) == ([], 1)


def test_after_the_last_try_the_error_has_the_key_for_one_more(connect, memory, network):
    space = connect(retries=1).space(memory.name)
    network.lose_answer()
    network.lose_answer()
    with pytest.raises(UnavailableError) as failed:
        space.increment("steps", source="observed")
    assert (len(network.requests), type(failed.value.__cause__)) == (2, httpx.ReadError)
    space.increment("steps", source="observed", idempotency_key=failed.value.idempotency_key)
    assert space.get("steps") == 1


def test_gives_up_on_a_server_that_stays_busy(connect, network):
    network.answer(429, json={"error": {"code": "limit_exceeded", "message": "Slow down."}})
    with pytest.raises(RateLimitedError, match="Slow down"):
        connect(retries=0).space("busy").facts()


@pytest.mark.parametrize(("header", "seconds"), [("7", 7), ("86400", 30), ("soon", 0), ("²", 0)])
def test_waits_as_long_as_it_is_asked_to_within_reason(header, seconds):
    response = httpx.Response(429, headers={b"retry-after": header.encode()})
    assert round(_failures.delay(0, response)) == seconds
