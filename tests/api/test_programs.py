"""Whole programs: what they import, how they end, and the examples in the manual."""

import json
import re
from pathlib import Path

import pytest

import parlour
from tests.api.home import configure, python

EXAMPLES = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/python.md").read_text("utf-8"), re.DOTALL
)
STRICT = ("-X", "dev", "-W", "error::ResourceWarning")


def test_every_public_name_loads_and_the_package_is_typed():
    assert [getattr(parlour, name).__name__ for name in parlour.__all__] == parlour.__all__
    assert Path(parlour.__file__).with_name("py.typed").exists()


@pytest.mark.parametrize(
    ("program", "unwanted"),
    [
        ("from parlour import *", "discord mcp psycopg xllamacpp prometheus_client simcord openai rich"),
        ("import parlour.cli", "discord asyncio pydantic sqlalchemy openai rich prompt_toolkit"),
    ],
)
async def test_importing_loads_nothing_that_is_not_needed(program, unwanted):
    loaded = (await python("-c", f"{program}\nimport sys; print(*sys.modules)")).out.split()
    assert "parlour" in loaded
    assert not set(unwanted.split()) & set(loaded)


async def test_a_program_can_run_two_loops_and_ends_quietly_with_its_file_written(home, model):
    configure(logPath="logs")
    program = """
import asyncio, parlour
manager, chat = parlour.ConversationManager("ada"), parlour.ContextualChat()
assistant = asyncio.run(parlour.setup_assistant({"assistantName": "helper"}))
async def main(text):
    manager.add_message(text)
    contending = [chat.chat(1, text), chat.chat(1, text), assistant.run(text), assistant.run(text)]
    await asyncio.gather(manager.call_api(), *contending)
asyncio.run(main("one"))
asyncio.run(main("two"))
async def leave_early():
    manager.add_message("three")
    async for _ in manager.stream():
        break
asyncio.run(leave_early())
"""
    done = await python(*STRICT, "-c", program)
    assert [line for line in done.err.splitlines() if " took " not in line] == []
    [conversation] = json.loads(Path("logs/ada.json").read_text())["conversations"]
    assert [m["content"] for m in conversation["messages"]][1:6] == ["one", "re: one", "two", "re: two", "three"]


@pytest.mark.parametrize(
    "example", EXAMPLES, ids=lambda example: re.search(r"import (\w+)", example.split("from", 1)[1])[1]
)
async def test_the_manuals_example_runs(home, example):
    done = await python("-W", "error::ResourceWarning", "-c", example)
    assert (done.status, done.err) == (0, "")
    assert "re: " in done.out
