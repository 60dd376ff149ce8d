"""A back end on the providers' own SDKs. For each line of input it answers the turn that waits, and prints a line."""

import asyncio
import json
import os
import sys

from anthropic import Anthropic, AsyncAnthropic
from openai import AsyncOpenAI, OpenAI

from factweave import AsyncClient, Client

URL, TOKEN = os.environ["FACTWEAVE_URL"], os.environ["FACTWEAVE_TOKEN"]
SPACE, PROMPT = sys.argv[1], json.loads(sys.argv[2])


def results(calls):
    return {
        "role": "tool",
        "content": [{"type": "tool-result", "id": call["id"], "output": "Booked"} for call in calls],
    }


def answer(format):
    """Calls a tool, which writes a fact, and then replies."""
    create = {
        "anthropic": lambda request: Anthropic().messages.create(model="m", max_tokens=100, **request),
        "openai": lambda request: OpenAI().chat.completions.create(model="m", **request),
        "openai-responses": lambda request: OpenAI().responses.create(model="m", **request),
    }[format]
    with Client(URL, TOKEN) as client:
        memory = client.space(SPACE)
        with memory.thread("chat").lease() as reply:
            turn = reply.prepare(format, **PROMPT)
            step = reply.step(create(turn["request"]), format=format)
            calls = [part for part in step["content"] if part["type"] == "tool-call"]
            memory.set("table", f"booked by {format}", source="observed", based_on=turn["version"])
            reply.step(results(calls))
            reply.finish(create(reply.prepare(format, **PROMPT)["request"]), format=format)


async def answer_streaming(format):
    async with AsyncClient(URL, TOKEN) as client, await client.space(SPACE).thread("chat").lease() as reply:
        request = (await reply.prepare(format, **PROMPT))["request"]
        if format == "anthropic":
            async with AsyncAnthropic() as sdk, sdk.messages.stream(model="m", max_tokens=100, **request) as stream:
                async for text in stream.text_stream:
                    await reply.stream(text)
                await reply.finish(await stream.get_final_message(), format=format)
        else:
            async with AsyncOpenAI() as sdk:
                chunks = []
                async for chunk in await sdk.chat.completions.create(model="m", stream=True, **request):
                    chunks.append(chunk)
                    await reply.stream(*(choice.delta.content or "" for choice in chunk.choices))
                await reply.finish(chunks, format=format)


for line in sys.stdin:
    format, how = line.split()
    if how == "streaming":
        asyncio.run(answer_streaming(format))
    else:
        answer(format)
    print("done", flush=True)
