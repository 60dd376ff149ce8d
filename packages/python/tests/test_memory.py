from datetime import datetime, timedelta, timezone
from types import MappingProxyType

import pytest

from factweave import InvalidRequestError, StaleReadError, TimedOutError


def test_writes_every_kind_of_key(memory):
    memory.set("home", MappingProxyType({"zip_code": None, "rooms": ("a", 1.5)}), source="stated")
    memory.add("likes", "tea", source="stated")
    memory.add("likes", "jazz", source="stated")
    memory.remove("likes", "tea", source="stated")
    memory.append("log", "woke", source="observed")
    memory.increment("steps", source="observed")
    memory.increment("steps", 4, source="observed")
    memory.write([{"op": "set", "key": "best", "value": n, "kind": "max", "source": "observed"} for n in (9, 3)])
    memory.set("job", "cook", source="stated")
    memory.retract("job", source="stated")
    home = {"zip_code": None, "rooms": ["a", 1.5]}
    assert memory.values() == {"home": home, "likes": ["jazz"], "log": ["woke"], "steps": 5, "best": 9}
    assert (memory.get("steps"), memory.get("job"), memory.get("job", "none")) == (5, None, "none")


def test_none_is_a_value(memory):
    memory.set("pet", None, source="stated")
    assert memory.get("pet", "unknown") is None


def test_a_guess_is_told_that_it_lost_and_history_explains_it(memory):
    evidence = {"messages": ["m1"], "quote": "I live in Lisbon"}
    memory.set("city", "Lisbon", source="stated", evidence=evidence, session="s1", step=2)
    assert memory.set("city", "Porto", source="inferred", confidence=0.4)["outranked"] == ["city"]
    [fact] = memory.facts("city", explain=True)["facts"]
    assert (fact["value"], fact["claims"][0]["evidence"]) == ("Lisbon", evidence)
    newest = memory.history("city", limit=1)
    older = memory.history("city", actor="Zoë/agent", cursor=newest["next"])
    assert [page["entries"][0]["claims"][0]["value"] for page in (newest, older)] == ["Porto", "Lisbon"]


def test_compare_and_swap(memory, other):
    memory.set("seat", "1A", source="stated")
    version = memory.facts()["version"]
    other.set("seat", "2B", source="stated")
    with pytest.raises(StaleReadError):
        memory.set("seat", "3C", source="stated", based_on=version, if_unchanged=True)
    assert (memory.get("seat"), memory.get("seat", version=version)) == ("2B", "1A")


def test_times_keep_their_zone(memory):
    noon = datetime(2020, 1, 1, 12, tzinfo=timezone(timedelta(hours=5, minutes=30)))
    memory.set("city", "Pune", source="stated", valid_from=noon, valid_to="2020-01-01T07:30:00Z")
    moments = [noon - timedelta(milliseconds=1), noon, "2020-01-01T12:59:00+05:30", noon + timedelta(hours=1)]
    assert [memory.get("city", as_of=moment) for moment in moments] == [None, "Pune", "Pune", None]


def test_values_reads_all_pages_as_of_one_moment(memory, other, network):
    expected = {f"k.{n:04}": n for n in range(1001)}
    other.write([{"op": "set", "key": key, "value": n} for key, n in {**expected, "z": 0}.items()], source="stated")
    assert memory.values("k.") == expected
    assert "version" in network.requests[1].url.params


def test_notes_packs_and_search(memory):
    receipt = memory.set("city", "Lisbon", source="stated")["receipt"]
    note = memory.note("Her parrot is called Zeca", source="stated")
    memory.thread("old").append({"role": "user", "content": "The parrot bites"})
    assert [one["id"] for one in memory.notes(limit=5)["notes"]] == [note["noteId"]]
    text = memory.pack("parrot", token_budget=500, after=[receipt], min_seq=note["seq"], epoch=note["epoch"])["text"]
    assert "Lisbon" in text
    assert "Zeca" in text
    assert {hit["kind"] for hit in memory.search("parrot")["hits"]} == {"note", "message"}
    assert [hit["thread"] for hit in memory.search("parrot", kinds=["message"])["hits"]] == ["old"]


def test_a_pack_that_waited_in_vain_does_not_wait_again(connect, network):
    with pytest.raises(TimedOutError):
        connect(timeout=0.3).space("waits").pack(after=["abc.1"])
    assert len(network.requests) == 1


def test_erases_only_what_is_named(memory, thread):
    memory.write([{"op": "add", "key": "likes", "value": value} for value in (None, "tea")], source="stated")
    assert memory.erase(key="likes", dry_run=True)["keys"] == ["likes"]
    memory.erase(key="likes", member=None)
    assert memory.values() == {"likes": ["tea"]}
    photo = {"type": "attachment", "url": "https://files.invalid/a.png", "mediaType": "image/png"}
    thread.append({"role": "user", "content": [photo]})
    with pytest.raises(InvalidRequestError, match="message"):
        memory.erase(thread=thread.id, message=None)
    assert memory.erase(thread=thread.id)["urls"] == [photo["url"]]
    memory.erase(space=memory.name)
    assert memory.values() == {}


NAMES = [".", "..", "a/b", "a%2Fb", "../x/facts?key=1#y", "100%", "a+b &c=d", "Zoë 東京 🦜", "true", "007"]


def test_names_stay_text(connect):
    client = connect()
    for name in NAMES:
        space = client.space(name)
        # The server takes this only if it read the same name from the path as from the body.
        space.erase(space=name)
        space.set(name, name, source="stated", idempotency_key=name)
        space.thread(name).append({"role": "user", "content": name, "id": name})
    for name in NAMES:
        space = client.space(name)
        assert (space.get(name), space.values(name)) == (name, {name: name})
        assert [one["id"] for one in space.threads()["threads"]] == [name]
        assert [one["id"] for one in space.thread(name).messages()["messages"]] == [name]


def test_a_line_break_stays_text_too(connect, memory):
    name = "a\r\nb: c"
    memory.set(name, 1, source="stated", idempotency_key=name)
    assert memory.get(name) == 1
    with pytest.raises(InvalidRequestError, match="control character"):
        connect().space(name).facts()


def test_half_of_an_emoji_is_stored_as_it_is(memory):
    memory.set("cut", "a\\\ud83d", source="stated")
    assert memory.get("cut") == "a\\\ud83d"
