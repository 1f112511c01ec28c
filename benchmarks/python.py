"""Measures the CPU that each Python interface adds to the bare SDK's, and how fast the command is.

The model runs in a process of its own. The SDK streams the very request that the interface sent.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from multiprocessing.connection import Connection
from pathlib import Path

import openai

import parlour
from parlour.config import load_config
from parlour.messages import Message
from parlour.storage import Database, conversations, messages
from parlour.storage.user_files import importing
from tests.rig.model_server import Reply
from tests.rig.stage import Stage

SIZES = (2, 10_000)
MOST_ADDED_MS, MOST_HELP_SHARE = 3, 1 / 3
ROUNDS, ANSWER_WORDS = 40, 20
QUESTION = "Tell me more about that, with an example or two."

Figures = dict[str, float]
Ask = Callable[[], Awaitable[object]]


def serve(pipe: Connection) -> None:
    """Sends its address, then the latest request whenever it is asked."""

    async def run() -> None:
        async with Stage([]) as stage:
            stage.model.script = lambda call: Reply([f"w{n} " for n in range(ANSWER_WORDS)])
            pipe.send(stage.model_url)
            while await asyncio.to_thread(pipe.recv):
                pipe.send(stage.model.calls[-1].body)
                stage.model.calls.clear()

    asyncio.run(run())


def said(size: int) -> list[dict[str, str]]:
    return [{"role": ("user", "assistant")[n % 2], "content": f"Message {n}. {QUESTION * 3}"} for n in range(size)]


async def conversation_manager(database: Database, name: str, size: int) -> Ask:
    await importing.add(database, name, {"conversations": [{"messages": said(size)}]})
    manager = parlour.ConversationManager(name)
    await manager.load_latest_conversation()

    async def ask() -> None:
        manager.add_message(QUESTION)
        await manager.call_api()

    return ask


async def contextual_chat(database: Database, name: str, size: int) -> Ask:
    chat = parlour.ContextualChat()
    chat.context_manager.set(name, said(size))
    return lambda: chat.chat(name, QUESTION)


async def setup_assistant(database: Database, name: str, size: int) -> Ask:
    made = await parlour.setup_assistant({"assistantName": name})
    thread = await database.read(conversations.by_key, f"assistant:{made.id}", made.thread_id)
    await database.write(messages.append, thread, None, [Message(each["role"], each["content"]) for each in said(size)])
    assistant = await parlour.setup_assistant({"assistantName": name})
    return lambda: assistant.run(QUESTION)


async def cpu_ms(work: Awaitable[object]) -> float:
    """Of every thread."""
    start = time.process_time()
    await work
    return 1000 * (time.process_time() - start)


async def interfaces(pipe: Connection) -> dict[str, Figures]:
    async def bare(body: dict[str, object]) -> None:
        async for _ in await client.chat.completions.create(**body):
            pass

    results = {}
    async with openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient()) as client:
        with closing(Database(load_config(required=False).database_url)) as database:
            for prepare in (conversation_manager, contextual_chat, setup_assistant):
                for size in SIZES:
                    ours, sdk = [], []
                    for number in range(ROUNDS):
                        if not number or size < ROUNDS:  # a short conversation would not stay short
                            ask = await prepare(database, f"{prepare.__name__}-{size}-{number}", size)
                        ours.append(await cpu_ms(ask()))
                        pipe.send(True)
                        sdk.append(await cpu_ms(bare(pipe.recv())))
                    figures = {"parlour, ms": statistics.median(ours), "SDK, ms": statistics.median(sdk)}
                    added = figures["parlour, ms"] - figures["SDK, ms"]
                    results[f"{prepare.__name__}, {size:,} messages"] = figures | {"added, ms": added}
    return results


def start_up() -> Figures:
    def best(*arguments: str) -> float:
        def once() -> float:
            start = time.perf_counter()
            subprocess.run([sys.executable, *arguments], check=True, capture_output=True, stdin=subprocess.DEVNULL)
            return 1000 * (time.perf_counter() - start)

        return min(once() for _ in range(7))

    help_ms, import_ms = best("-m", "parlour", "--help"), best("-c", "import openai")
    chat_ms = best("-m", "parlour", "chat", "A question")
    return {
        "parlour chat, ms": chat_ms,
        "parlour --help, ms": help_ms,
        "import openai, ms": import_ms,
        "share": help_ms / import_ms,
    }


def measure() -> dict[str, Figures]:
    pipe, far_end = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=[far_end], daemon=True)
    server.start()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(OPENAI_BASE_URL=pipe.recv(), OPENAI_API_KEY="benchmark")
        os.environ.update(CONFIG_PATH=str(Path(folder, "config.json")), DATABASE_URL="")
        results = asyncio.run(interfaces(pipe)) | {"start-up": start_up()}
    pipe.send(False)
    server.join()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    as_json, results = parser.parse_args().json, measure()
    lines = [
        f"{name:40}" + "".join(f"{value:8.2f} {unit}" for unit, value in row.items()) for name, row in results.items()
    ]
    print(json.dumps(results) if as_json else "\n".join(lines))
    if any(
        row.get("added, ms", 0) > MOST_ADDED_MS or row.get("share", 0) > MOST_HELP_SHARE for row in results.values()
    ):
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
