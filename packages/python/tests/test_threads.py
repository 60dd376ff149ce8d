from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta, timezone
from threading import Event

import pytest

from chat import calls, live, result, said, until
from factweave import ErasedError, InvalidRequestError, LeaseLostError


@pytest.fixture
def asked(thread):
    thread.ask("Where?", id="q")
    return thread


def test_pages_through_messages_and_threads(memory, thread):
    for text in "abc":
        thread.append({"role": "user", "content": text, "id": text})
    page = thread.messages(limit=1, before="c")
    assert ([one["content"] for one in page["messages"]], page["hasEarlier"]) == (["b"], True)
    thread.update(title="Dinner", pinned=True, metadata={"app_name": "x"})
    memory.thread("later").ask("Hi")
    first = memory.threads(limit=1)
    assert (first["threads"][0]["title"], first["threads"][0]["metadata"]) == ("Dinner", {"app_name": "x"})
    assert [one["id"] for one in memory.threads(cursor=first["next"])["threads"]] == ["later"]
    thread.update(title=None, archived=True)
    [archived] = memory.threads(archived=True)["threads"]
    assert (archived.get("title"), archived["pinned"]) == (None, True)


def test_a_turn_with_no_lease_extends_the_last(memory, thread):
    zone = timedelta(hours=-3, minutes=-30)
    asked_at = thread.ask("Where?", utc_offset=zone)["message"]["saidAt"]
    first = thread.prepare("text", instructions="Be brief.", dates=True)
    assert f"{datetime.fromtimestamp(asked_at // 1000, timezone(zone)):%H:%M}" in first["request"]
    thread.append({"role": "assistant", "content": "Here."})
    memory.set("city", "Porto", source="stated")
    thread.ask("And then?", utc_offset=zone)
    second = thread.prepare("text", instructions="Be brief.", dates=True)
    assert second["request"].startswith(first["request"])
    assert "Porto" in second["request"]


def test_prepares_from_messages_of_its_own(thread):
    tools = [{"name": "book", "description": "Books", "inputSchema": {"type": "object", "properties": {}}}]
    sections = [{"name": "plan", "text": "Gold", "private": True}]
    messages = [{"role": "user", "content": "Hi"}]
    turn = thread.prepare("anthropic", messages=messages, tools=tools, sections=sections, context_window=9000)
    assert turn["request"]["tools"][0]["name"] == "book"
    assert "Gold" in str(turn["request"])
    assert turn["pressure"]["high"] is False


def test_streams_a_reply_with_tools(asked, other):
    watcher = other.thread(asked.id)
    with asked.lease() as reply:
        assert watcher.lease() is None
        reply.stream("Looking")
        reply.step(calls("a", "b"))
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda id: reply.step(result(id)), "ab"))
        assert "done" in reply.prepare("text")["request"]
        reply.stream({"type": "thinking", "text": "Hm"}, "Try ")
        reply.stream(None)
        reply.stream({"type": "text", "text": "Ramiro"})
        assert [part["text"] for part in live(asked)["parts"]] == ["Hm", "Try Ramiro"]
    assert sorted(said(watcher)[2:4]) == ["tool-result a", "tool-result b"]
    assert (said(watcher)[4:], live(watcher), asked.lease()) == (["Try Ramiro"], {}, None)


def test_pauses_for_the_user(asked):
    with asked.lease() as reply:
        reply.step(calls("a", "b", "c"), approval=["a", "b"], input=["c"])
    asked.approve("a")
    assert asked.deny("b", "Too dear")["live"]["status"] == "paused"
    asked.append(result("c"))
    with asked.lease() as reply:
        assert [call["id"] for call in reply.approved] == ["a"]
        reply.step(result("a"))
        assert "Too dear" in reply.prepare("text")["request"]
        assert (
            reply.finish({"choices": [{"message": {"role": "assistant", "content": "Done"}}]}, format="openai") is False
        )
    assert "Done" in str(asked.messages()["messages"][-1])


def test_what_only_one_provider_knows_goes_back_to_it(asked):
    call = {"id": "a", "type": "function", "function": {"name": "book", "arguments": "{}"}}
    message = {"role": "assistant", "content": None, "reasoning_content": "Hm", "tool_calls": [call]}
    with asked.lease() as reply:
        reply.prepare("openai", provider="deepseek")
        reply.step({"choices": [{"message": message}]}, format="openai", provider="deepseek")
        reply.step(result("a"))
        requests = [reply.prepare("openai", provider=name)["request"] for name in ("deepseek", None)]
        assert ["Hm" in str(request) for request in requests] == [True, False]
        with pytest.raises(InvalidRequestError, match="provider"):
            reply.prepare("anthropic", provider="deepseek")
        with pytest.raises(InvalidRequestError, match="format"):
            reply.finish([message])


def test_a_stop_leaves_the_block_and_keeps_the_text(asked, other):
    with asked.lease() as reply:
        reply.stream("Try")
        other.thread(asked.id).stop()
        reply.stream(" more")
        pytest.fail("The reply went on.")
    assert (said(asked), asked.messages()["messages"][-1]["stopped"]) == (["Where?", "Try"], True)
    asked.ask("When?")
    assert asked.lease()


def test_an_exception_fails_the_turn_without_its_words(asked):
    with pytest.raises(KeyError), asked.lease():
        raise KeyError("a secret")
    assert (live(asked)["status"], live(asked)["error"]) == ("failed", "The reply failed.")
    asked.retry()
    with asked.lease() as reply:
        reply.fail("No credit")
    assert live(asked)["error"] == "No credit"


def test_an_erasure_drops_the_reply(asked, other):
    reply = asked.lease()
    other.erase(thread=asked.id)
    with pytest.raises(ErasedError), reply:
        reply.finish("Late")
    assert said(asked) == []


def test_the_block_renews_the_lease(asked, network):
    renewed = Event()
    with asked.lease(seconds=0.2) as reply:
        network.lose_answer()
        network.answer(200, json={"stopped": False})
        network.lose_answer(renewed.set)
        assert renewed.wait(20)
        reply.finish("Here")
    assert [request.url.path.rpartition("/")[2] for request in network.requests[2:5]] == ["stream"] * 3
    assert said(asked) == ["Where?", "Here"]


def test_after_an_interrupt_another_peer_takes_over(asked, other):
    with pytest.raises(KeyboardInterrupt), asked.lease(seconds=0.2) as first:
        raise KeyboardInterrupt
    second = next(filter(None, (other.thread(asked.id).lease() for _ in range(2000))))
    with pytest.raises(LeaseLostError):
        first.finish("Late")
    second.finish("Here")
    assert said(asked) == ["Where?", "Here"]


def test_follows_a_thread(asked, other):
    # Python's own splitlines would take these for line ends.
    text = "a\u2028b\x85c\n\ndata: d"
    with closing(asked.events()) as events:
        assert next(events)["event"] == "ready"
        assert until(events, "messages")["messages"][0]["content"] == "Where?"
        other.set("city", "Porto", source="stated")
        assert until(events, "facts") == {"keys": ["city"]}
        other.thread(asked.id).update(title="Dinner")
        assert until(events, "info") == {"title": "Dinner"}
        with other.thread(asked.id).lease() as reply:
            reply.stream("Try ")
            while not until(events, "live")["parts"]:
                pass
            reply.stream(text)
            assert until(events, "text") == {"index": 0, "text": text}
        change = until(events, "messages")
        assert (change["keep"], change["messages"][0]["content"]) == (1, f"Try {text}")


def test_events_go_on_after_the_server_was_killed(memory, server, other):
    with closing(memory.events()) as events:
        until(events, "ready")
        server.restart()
        until(events, "ready")
        other.set("city", "Porto", source="stated")
        assert until(events, "facts") == {"keys": ["city"]}
