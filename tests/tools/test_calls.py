import asyncio
import datetime
import json
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, Strict

from parlour.errors import SetupError, ToolError
from parlour.messages import File, ToolCall
from parlour.testing import ScriptedModel
from parlour.testing import call as scripted_call
from parlour.tools import ToolContext, run_call, tool
from parlour.tools.threads import MAX_THREADS_PER_MEMBER
from tests.tools.conftest import call


class Seat(BaseModel):
    row: int


@tool
def book(ctx: ToolContext, day: datetime.date, seat: Seat, json: Literal["a", "b"] = "a"):
    """Book a seat.

    Args:
        day (date): When to
            travel.
    """
    return {"weekday": day.weekday(), "seat": seat, "json": json, "for": ctx.user_data["user_name"]}


@tool(name="twice", approval=True)
async def double(number: Annotated[int, Field(ge=0, description="Any count.")]) -> int:
    return 2 * number


def test_the_schema_comes_from_types_and_docstring():
    schema = book.spec.parameters
    assert (book.name, book.spec.description, schema["required"]) == ("book", "Book a seat.", ["day", "seat"])
    assert list(schema["properties"]) == ["day", "seat", "json"]
    assert schema["properties"]["day"] == {"type": "string", "format": "date", "description": "When to travel."}
    assert double.spec.parameters["properties"]["number"]["description"] == "Any count."


async def test_a_tool_keeps_its_options_and_is_still_a_function():
    assert (double.name, double.approval, double.repeatable, await double(4)) == ("twice", True, False, 8)


def test_a_function_that_cannot_be_described_is_refused():
    def opaque(lock: threading.Thread): ...
    def starred(*names: str): ...

    for function, cause in [(opaque, "Thread"), (starred, "names"), (lambda: 0, "cannot name a tool")]:
        with pytest.raises(SetupError, match=cause):
            tool(function)


async def test_arguments_arrive_as_their_types_and_the_result_as_json():
    result = await call(book, ToolContext({"user_name": "李"}), day="2027-01-01", seat={"row": 3})
    assert json.loads(result) == {"weekday": 4, "seat": {"row": 3}, "json": "a", "for": "李"}


async def test_tuples_strict_types_and_none_as_a_default_can_be_asked_for():
    @tool
    def weather(place: tuple[float, float], day: Annotated[datetime.date, Strict()], unit: str = None):  # noqa: RUF013
        """Get the weather.

        Args:
            place: Where.

            day: When.
        """
        return repr((place, day.year, unit))

    model = ScriptedModel(scripted_call(weather, place=(1, 2), day=datetime.date(2027, 1, 1), unit=None), "Fine.")
    await model.ask("Weather?", [weather])

    assert model.tool_results == ["((1.0, 2.0), 2027, None)"]
    place, day, _unit = weather.spec.parameters["properties"].values()
    assert (place["items"], "prefixItems" in place) == ({"type": "number"}, False)
    assert (weather.spec.description, day["description"][:5]) == ("Get the weather.", "When.")


async def test_rows_and_generators_are_read_in_the_handlers_thread():
    @tool
    def orders():
        with closing(sqlite3.connect(":memory:")) as database:
            database.row_factory = sqlite3.Row
            yield from database.execute("SELECT 7 AS number")
        yield {"thread": threading.current_thread().name}.values()

    assert json.loads(await call(orders)) == [{"number": 7}, ["parlour-tool"]]


async def test_a_tool_whose_result_is_not_json_is_not_said_to_have_failed(caplog):
    assert "the tool ran" in await call(tool(name="refund")(lambda: {"receipt": object()}))
    assert "refund returned a dict, which cannot become JSON" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ('{"number": ', "not valid JSON"),
        pytest.param("[" * 5000, "not valid JSON", id="deep"),
        ("[1]", "must be a JSON object"),
        ("", "number: Field required"),
        ('{"number": -1}', "number: Input should be greater"),
        ('{"number": 1, "ctx": {}}', "ctx: Extra inputs"),
    ],
)
async def test_bad_arguments_are_explained_to_the_model(arguments, problem):
    assert problem in await run_call(double, ToolCall("1", "twice", arguments), ToolContext({}))


async def test_a_tool_that_the_agent_lacks_is_refused():
    assert '"book" is not available' in await run_call(None, ToolCall("1", "book", "{}"), ToolContext({}))


@pytest.mark.parametrize(
    "kind", [ToolError, ValueError, SystemExit, TimeoutError, StopIteration, asyncio.CancelledError]
)
async def test_only_a_tool_error_shows_its_message(kind, caplog):
    def in_sync():
        raise kind("hunter2")

    async def in_async():
        in_sync()

    for handler in (in_sync, in_async):
        assert await call(tool(handler)) == ("Error: hunter2" if kind is ToolError else "Error: the tool failed.")
    assert "hunter2" not in caplog.text
    assert caplog.text.count("The tool in_") == (0 if kind is ToolError else 2)


async def test_a_long_result_is_cut_and_says_so():
    result = await call(tool(name="long")(lambda: "字" * 100_000))
    assert result == "字" * 8000 + "\n[Cut here: the result has 100,000 characters.]"


async def test_stopping_the_turn_cancels_the_call():
    started = asyncio.Event()

    @tool
    async def wait():
        started.set()
        await asyncio.Event().wait()

    task = asyncio.create_task(call(wait))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_parallel_sync_calls_run_at_once_with_their_own_user_data():
    everyone = threading.Barrier(50)

    @tool
    def whoami(ctx):
        everyone.wait(20)
        return ctx.user_data["user_id"]

    members = [str(number) for number in range(50)]
    assert await asyncio.gather(*(call(whoami, ToolContext({"user_id": member})) for member in members)) == members


async def test_one_members_stuck_handlers_cost_nobody_else():
    release, greedy = threading.Event(), ToolContext({"user_id": "greedy"})
    stuck, quick = tool(name="stuck", seconds=0.05)(lambda: release.wait()), tool(name="quick")(lambda: "fine")
    try:
        results = await asyncio.gather(*(call(stuck, greedy) for _ in range(MAX_THREADS_PER_MEMBER)))
        assert all("timed out after 0.05 seconds" in result for result in results)
        assert "Too many" in await call(quick, greedy)
        assert await call(quick, ToolContext({"user_id": "other"})) == await asyncio.to_thread(str, "fine")
    finally:
        release.set()


def test_a_stuck_handler_lets_the_process_exit_and_nothing_heavy_is_loaded():
    script = """
import asyncio, sys, time
from parlour.messages import ToolCall
from parlour.tools import ToolContext, run_call, tool
stuck = tool(name="stuck", seconds=0.01)(lambda: time.sleep(600))
asyncio.run(run_call(stuck, ToolCall("1", "stuck", ""), ToolContext({})))
print({"mcp", "openai", "pydantic_monty", "discord"} & set(sys.modules))
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60).stdout == "set()\n"
    )


async def test_a_handler_attaches_files_and_cites_sources():
    @tool
    def report(ctx: ToolContext):
        ctx.attach("../out\\sales.csv", "é,1")
        ctx.cite("ledger")
        ctx.cite("ledger")

    await call(report, ctx := ToolContext({}))
    assert (ctx.files, ctx.sources) == ([File("sales.csv", "text/csv", "é,1".encode())], ["ledger"])


@pytest.mark.parametrize(("size", "fitting", "limit"), [(1, 8, "8 files"), (3 << 20, 2, "8 MiB")])
def test_files_past_a_limit_are_refused(size, fitting, limit):
    ctx = ToolContext({})
    for _ in range(fitting):
        ctx.attach("data", bytes(size))
    with pytest.raises(ToolError, match=limit):
        ctx.attach("data", bytes(size))
