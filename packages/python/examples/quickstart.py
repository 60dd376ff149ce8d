"""Shares a memory and a conversation with a user's devices. Set FACTWEAVE_URL, and FACTWEAVE_TOKEN if auth is on."""

import os

from factweave import Client

with Client(os.environ.get("FACTWEAVE_URL", "http://localhost:8787"), os.environ.get("FACTWEAVE_TOKEN")) as client:
    memory = client.space("u1")
    memory.set("city", "Lisbon", source="stated")
    memory.set("city", "Porto", source="inferred")
    print("City:", memory.get("city"))

    thread = memory.thread("dinner")
    thread.ask("Where should I eat?")
    if reply := thread.lease():
        with reply:
            # With "anthropic" or "openai" in place of "text", the request is what that provider's SDK takes.
            turn = reply.prepare("text", instructions="Be brief.")
            print("The model is told of Lisbon:", "Lisbon" in turn["request"])
            reply.stream("Try ")
            reply.finish("Try Ramiro.")

    for message in thread.messages(limit=2)["messages"]:
        print(f"{message['role']}: {message['content']}")
