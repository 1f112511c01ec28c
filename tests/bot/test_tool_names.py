"""An operator's tool that has the name of one of Parlour's."""

import pytest

from parlour.config.schema import SHIPPED_TOOLS
from tests.bot.admin_steps import create, pick, talk_to
from tests.rig.model_server import Reply

NAMES = [*SHIPPED_TOOLS, "remember", "forget", "recall", "read_page", "web_search", "read_attachment"]
MODULE = "from parlour import tool\n" + "".join(f"@tool\ndef {name}(): return 'own {name}'\n" for name in NAMES)
AGENT = {"tools": NAMES, "memory": True, "links": True}


async def test_the_operators_tools_win_and_need_no_confirm(stage):
    club = await stage.open({"own.py": MODULE}, toolModules=["own.py"], models={"helper": AGENT})
    rounds = [["web_search"], NAMES[:6], NAMES[6:]]
    replies = iter([*(Reply([], tool_calls=[(name, {}) for name in names]) for names in rounds), Reply(["done"])])
    club.model.script = lambda call: next(replies)
    answer = await club.ask(club.ann, "go", club.general, attachments=[club.file("notes.txt", b"some notes")])
    assert answer.text == "done"
    results = [text for role, text in club.model.calls[-1].turns if role == "tool"]
    assert results == [f"own {name}" for names in rounds for name in names]


@pytest.mark.parametrize(("admins", "is_operators"), [({}, False), ({"tools": ["set_reminder"]}, True)])
async def test_admins_get_the_operators_tool_only_if_it_is_listed_for_them(stage, admins, is_operators):
    club = await stage.open({"own.py": MODULE}, toolModules=["own.py"], admins=admins)
    panel = (await create(club)).message
    await club.click(club.admin, panel, "Model and tools")
    await pick(club, panel, ["set_reminder"], "tools")
    replies = iter([Reply([], tool_calls=[("set_reminder", {})]), Reply(["done"])])
    club.model.script = lambda call: next(replies)
    await talk_to(club, "pirate")
    assert (club.sent[-1] == "own set_reminder") == is_operators
