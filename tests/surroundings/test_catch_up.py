import json
import re

import pytest

from tests.rig.waiting import until
from tests.surroundings.steps import TOOLS, calls_tool, earlier, opt_out, request, tool_result

HOUR = 3600


@pytest.fixture
async def club(stage):
    return await stage.open(defaults=TOOLS)


def fill(club, count, text):
    """Spreads messages over the last 20 hours."""
    step = 20 * HOUR / count
    return [earlier(club, club.bob, f"n{n} {text}", club.general, (count - n) * step) for n in range(count)]


def numbers(text):
    return [int(number) for number in re.findall(r'"n(\d+)', text)]


async def read(club, **arguments):
    return await tool_result(club, club.ann, club.general, "recent_messages", **arguments)


async def test_a_thousand_short_messages_are_all_read_as_far_back_as_asked(club):
    earlier(club, club.bob, "last week", club.general, 170 * HOUR)
    fill(club, 1000, "hi")
    result = await read(club, hours=24)
    assert numbers(result) == list(range(1000))
    assert "last week" not in result
    assert "left out" not in result


@pytest.mark.parametrize("text", ["a usual remark about the weekend " * 3, "長い話" * 600], ids=["usual", "long"])
async def test_what_does_not_fit_is_named_and_the_newest_and_the_askers_are_kept(club, text):
    said = fill(club, 1100, text)
    said[200].mentions = [club.ann]
    result = await read(club, hours=24)
    shown = numbers(result)
    assert "Cut here" not in result
    assert {200, 1097, 1098, 1099} <= set(shown)
    assert all(any(start <= number < start + 200 for number in shown) for start in range(100, 1100, 200))
    assert f"{1000 - len(shown)} of them are left out" in result
    assert f"Messages read: {len(shown)} of more than 1,000." in club.answer.text
    oldest = re.findall(r'before="(\d+)"', result)[-1]
    assert max(numbers(await read(club, hours=24, before=oldest))) == 99


async def test_the_bots_status_lines_and_unfinished_answers_are_not_read(club):
    club.reply("Half an answer", finish_reason="length")
    await club.ask(club.bob, "one", club.general)
    await club.midway(club.bob, "two", club.general)
    calls_tool(club, "recent_messages")
    await club.say(club.ann, "what did I miss?", club.general)
    await until(lambda: club.model.calls[-1].turns[-1][0] == "tool")
    result = club.model.calls[-1].turns[-1][1]
    await club.finish()
    assert 'you to "bob": "Half an answer"\n' in result
    assert "first" not in result


async def test_what_was_read_is_not_kept_and_honours_opting_out(club):
    earlier(club, club.bob, "his remark", club.general)
    assert "his remark" in await read(club)
    await opt_out(club, club.bob)
    await read(club)
    assert "his remark" not in request(club)


async def test_a_custom_tool_gets_the_latest_messages_as_records(stage):
    module = "from parlour.tools import ToolContext, tool\n@tool\nasync def peek(ctx: ToolContext):\n"
    module += "    return await ctx.channel.recent_messages(2)\n"
    club = await stage.open({"peek.py": module}, toolModules=["peek.py"], defaults={"tools": ["peek"]})
    earlier(club, club.bob, "his remark", club.general)
    records = json.loads(await tool_result(club, club.ann, club.general, "peek"))
    assert [(record["author"], record["text"]) for record in records] == [
        ("bob", "his remark"),
        ("ann", "@RigBot Go on, teapot"),
    ]
