"""Messages for the tests, and ways to read them back."""


def calls(*ids):
    return {
        "role": "assistant",
        "content": [{"type": "tool-call", "id": id, "name": "book", "input": {}} for id in ids],
    }


def result(id):
    return {"role": "tool", "content": [{"type": "tool-result", "id": id, "output": "done"}]}


def said(thread):
    def line(content):
        return content if isinstance(content, str) else ", ".join(f"{part['type']} {part['id']}" for part in content)

    return [line(message["content"]) for message in thread.messages()["messages"]]


def live(thread):
    return thread.messages().get("live", {})


def until(events, name):
    """The data of the next event of this name."""
    return next(event["data"] for event in events if event["event"] == name)
