"""A folder with a config, and ways to run programs in it."""

import asyncio
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.rig.model_server import Reply

AGENTS = {
    "helper": {"agent_file": "agents/helper.txt", "description": "Helps"},
    "poet": {"agent_file": "agents/poet.txt", "temperature": 0.6, "responseTokens": 75, "model": "verse-model"},
}
REFUSED = Reply(error=(401, {"message": "Incorrect API key provided", "code": "invalid_api_key"}))
TOOLS = '''
from parlour import ToolContext, tool

@tool(approval=True)
def refund(ctx: ToolContext, order: int) -> str:
    """Refund an order."""
    ctx.attach("receipt.txt", f"order {order}")
    return "refunded"

@tool
def whoami(ctx: ToolContext) -> dict:
    """Say who asks."""
    ctx.attach("../card.txt", "card")
    return ctx.user_data
'''


def said(*contents):
    """Messages that alternate between the user and the assistant."""
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(contents)]


def user_file():
    def entry(key, name, day, prompt, *contents):
        messages = [{"role": "system", "content": prompt}, *said(*contents)]
        return {"conversationId": key, "name": name, "timestamp": f"2024-11-0{day}T10:00:00Z", "messages": messages}

    entries = [
        entry("1", "Which tea?", 3, "You sell tea.", "Which tea?", "Oolong."),
        entry("2", "Bicycles", 4, "You mend bicycles.", "My chain squeaks.", "Oil it."),
    ]
    return {"userId": "ada", "totalConversations": 2, "conversations": entries}


def configure(agents=None, **top):
    Path("agents").mkdir(exist_ok=True)
    Path("agents/helper.txt").write_text("You help.")
    Path("agents/poet.txt").write_text("You rhyme.")
    Path("tools.py").write_text(TOOLS)
    Path("config.json").write_text(json.dumps({"models": AGENTS | (agents or {}), **top}))


def with_tools():
    clerk = {
        "agent_file": "agents/helper.txt",
        "tools": ["refund", "whoami"],
        "userData": {"shop": "n", "user_id": "x"},
    }
    configure({"clerk": clerk}, toolModules=["tools.py"])


def with_handbook():
    Path("handbook").mkdir()
    Path("handbook/hours.md").write_text("The shop opens at nine.")
    configure({"support": {"agent_file": "agents/helper.txt", "retrieval": True, "documents": "handbook"}})


def echo(call):
    return Reply(["re: ", call.last_user_text])


def calling(name, /, **arguments):
    """A model that calls the tool, then repeats its result."""
    return lambda call: (
        Reply([call.turns[-1][1]]) if call.turns[-1][0] == "tool" else Reply([], tool_calls=[(name, arguments)])
    )


async def python(*arguments, stdin=b""):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(sys.executable, *arguments, stdin=pipe, stdout=pipe, stderr=pipe)
    out, err = await process.communicate(stdin)
    return SimpleNamespace(status=process.returncode, out=out.decode(), err=err.decode())


@pytest.fixture
def home(model):
    configure()
    model.script = echo
