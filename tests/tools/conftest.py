import json

import pytest

from parlour.config import load_config
from parlour.messages import ToolCall
from parlour.tools import Toolbox, ToolContext, run_call


async def call(tool, ctx=None, /, **arguments):
    return await run_call(tool, ToolCall("call-1", tool.name, json.dumps(arguments)), ctx or ToolContext({}))


@pytest.fixture
def folder(tmp_path):
    """The config's folder, which is not the current one."""
    path = tmp_path / "bot"
    for name in ("agents", "tools"):
        (path / name).mkdir(parents=True)
    (path / "agents" / "assistant.txt").write_text("Be brief.")
    return path


@pytest.fixture
async def set_up(folder):
    """Gives a toolbox and its validated agent, from a real config file."""
    toolboxes = []

    def set_up(agent=None, **keys):
        models = {"helper": {"agent_file": "agents/assistant.txt", **(agent or {})}}
        (folder / "config.json").write_text(json.dumps({"models": models} | keys))
        config = load_config(folder / "config.json")
        toolboxes.append(toolbox := Toolbox(config))
        toolbox.validate(config.default_agent)
        return toolbox, config.default_agent

    yield set_up
    for toolbox in toolboxes:
        await toolbox.close()
