import json
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from parlour.config.schema import SHIPPED_TOOLS
from parlour.errors import SetupError
from parlour.tools import ToolContext
from parlour.tools.context import CatchUp
from tests.tools.conftest import call

MANUAL = Path(__file__).parents[2] / "docs" / "tools.md"


def module(name, result="1"):
    return f"from parlour.tools import tool\n@tool\ndef {name}(): return {result}\n"


@dataclass
class DirectMessages:
    can_read_messages: bool = True

    async def server_info(self):
        return None

    async def channel_info(self):
        return {"name": "DM"}

    async def catch_up(self, limit, hours, before):
        return CatchUp("hello" * limit, limit, limit, has_older=False)


async def test_the_manuals_tool_works(set_up, folder):
    section = MANUAL.read_text("utf-8").split("## Write a tool")[1]
    code, config = (re.search(f"```{kind}\n(.*?)```", section, re.DOTALL)[1] for kind in ("python", "json"))
    (folder / "tools" / "shop.py").write_text(code)
    toolbox, agent = set_up(**json.loads(config))
    [order_status] = await toolbox.for_agent(agent, None)
    assert await call(order_status, ToolContext(agent.user_data), order=1001) == "shipped"
    assert await call(order_status, ToolContext(agent.user_data), order=7) == "Error: There is no order 7."


async def test_an_agent_gets_only_what_it_lists_in_that_order(set_up, folder):
    (folder / "mine.py").write_text(module("one") + module("two") + module("three"))
    toolbox, agent = set_up({"tools": ["three", "one", "three"], "code": True}, toolModules=["mine.py"])
    tools = await toolbox.for_agent(agent, None)
    assert [(each.name, each.repeatable) for each in tools] == [("run_python", True), ("three", False), ("one", False)]


async def test_hosted_code_brings_no_sandbox(set_up):
    toolbox, agent = set_up({"code": "hosted"})
    assert await toolbox.for_agent(agent, None) == []


async def test_a_second_toolbox_sees_an_edited_module(set_up, folder):
    for result in "12":
        (folder / "mine.py").write_text(module("number", result))
        toolbox, agent = set_up({"tools": ["number"]}, toolModules=["mine.py"])
        assert await call(*await toolbox.for_agent(agent, None)) == result


async def test_a_module_can_import_its_neighbour(set_up, folder):
    (folder / "tools" / "price_list.py").write_text("TEA = 3")
    (folder / "tools" / "json.py").write_text("import price_list\n" + module("tea", "price_list.TEA"))
    toolbox, agent = set_up({"tools": ["tea"]}, toolModules=["tools/json.py"])
    assert await call(*await toolbox.for_agent(agent, None)) == "3"


async def test_a_module_can_use_a_tool_of_another_and_be_listed_with_backslashes(set_up, folder):
    (folder / "tools" / "stock.py").write_text(module("cups", "3"))
    (folder / "tools" / "sets.py").write_text("from stock import cups\n" + module("pieces", "2 * cups()"))
    toolbox, agent = set_up({"tools": ["cups", "pieces"]}, toolModules=["tools\\sets.py", "tools/stock.py"])
    assert [await call(each) for each in await toolbox.for_agent(agent, None)] == ["3", "6"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("\nimport no_such_package", "line 2, failed to load: ModuleNotFoundError"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(1)", "SystemExit"),
        ("x = 1", "has no tools"),
        (module("first"), '"first" is taken by .*good.py'),
        (module("run_python"), "taken by Parlour"),
        (None, "does not exist"),
    ],
)
async def test_a_bad_module_is_named_with_the_cause(set_up, folder, source, cause):
    (folder / "good.py").write_text(module("first"))
    if source:
        (folder / "bad.py").write_text(source)
    with pytest.raises(SetupError, match=f"toolModules: .*bad.py.*{cause}"):
        set_up(toolModules=["good.py", "bad.py"])


@pytest.mark.parametrize(
    ("name", "mend"), [("server_inf", 'Did you mean "server_info"'), ("run_python", '"code": true')]
)
async def test_an_unknown_tool_is_refused_with_the_mend(set_up, name, mend):
    with pytest.raises(SetupError, match=mend):
        set_up({"tools": [name]})


@pytest.mark.parametrize(
    ("channel", "missing"),
    [
        (None, SHIPPED_TOOLS),
        (DirectMessages(False), ("recent_messages", "search_server_messages")),
        (DirectMessages(True), ()),
    ],
)
async def test_shipped_tools_are_offered_only_where_they_work(set_up, channel, missing):
    toolbox, agent = set_up({"tools": SHIPPED_TOOLS})
    offered = [each.name for each in await toolbox.for_agent(agent, channel)]
    assert offered == [name for name in SHIPPED_TOOLS if name not in missing]


async def test_shipped_tools_read_the_channel(set_up):
    toolbox, agent = set_up({"tools": SHIPPED_TOOLS})
    ctx = ToolContext({}, DirectMessages())
    server, channel, recent, *_others = await toolbox.for_agent(agent, ctx.channel)
    assert "not in a server" in await call(server, ctx)
    assert await call(channel, ctx) == '{"name":"DM"}'
    assert await call(recent, ctx, limit=1) == "hello"
    assert "less than or equal to 1000" in await call(recent, ctx, limit=1001)
