import sys
from pathlib import Path

import pytest

from tests.api.home import REFUSED, calling, configure, home, with_handbook, with_tools  # noqa: F401
from tests.cli.test_chat import Terminal, chat

pytestmark = pytest.mark.usefixtures("home")
BROKEN = '''
from parlour import ToolContext, tool

@tool
def stock(ctx: ToolContext, item: str) -> int:
    """Count an item."""
    raise KeyError(f"no {item} in {ctx.user_data['shop']} {ctx.user_data['floor'] + 1}")
'''


async def test_the_trace_shows_the_request_and_a_tools_exception_that_the_model_never_sees(model):
    configure({"clerk": {"agent_file": "agents/helper.txt", "tools": ["stock"]}}, toolModules=["broken.py"])
    Path("broken.py").write_text(BROKEN)
    Path("list.txt").write_text("Buy oolong.")
    model.script = calling("stock", item="tea")
    user_data = ("--user-data", "shop=north", "--user-data", '{"floor": 1}')
    done = await chat("--no-save", "--trace", "-a", "clerk", "-f", "list.txt", *user_data, "Any tea?")
    assert (done.status, done.out) == (0, "Error: the tool failed.\n")
    for shown in ("You help.", "Count an item.", "Buy oolong.", '{"item": "tea"}', "broken.py", "'no tea in north 2'"):
        assert done.err.count(shown) == 1, shown
    assert "no tea" not in model.calls[1].prompt
    assert not Path("storage").exists()


async def test_no_save_searches_documents_and_the_trace_shows_the_passages(model):
    with_handbook()
    model.script = calling("search_documents", query="opens")
    done = await chat("--no-save", "--trace", "-a", "support", "When?")
    assert "opens at nine" in done.out
    assert done.err.count("opens at nine") == 1


async def test_a_file_alone_is_a_question_and_the_trace_has_the_providers_words(model):
    Path("list.txt").write_text("Buy oolong.")
    model.script = lambda _: REFUSED
    done = await chat("--no-save", "--trace", "--attach", "list.txt")
    assert (done.status, "Incorrect API key provided" in done.err) == (1, True)
    assert "Buy oolong." in model.calls[0].prompt


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
async def test_the_chat_attaches_files_sets_user_data_and_traces(model):
    with_tools()
    Path("my list.txt").write_text("Buy oolong.")
    Path("secret.txt").write_text("Not for sending.")
    async with Terminal() as terminal:
        await terminal.types("/attach gone.txt\r", then="gone.txt cannot be read")
        await terminal.types("/attach secret.txt\r", then="With your next question: secret.txt")
        await terminal.types("/detach\r", then="No file goes")
        await terminal.types("/attach my list.txt\r", then="With your next question: my list.txt")
        await terminal.types("/agent clerk\r", then="Now talking to clerk")
        await terminal.types("/userData south\r", then="KEY=VALUE")
        await terminal.types("/userdata shop=south\r", then='"shop": "south"')
        await terminal.types("/trace\r", then="The trace is on")
        model.script = calling("whoami")
        await terminal.types("Who?\r", then="Saved")
        await terminal.shows("● whoami gave")
    assert '"shop":"south"' in model.calls[-1].prompt
    assert "Buy oolong." in model.calls[-1].prompt
    assert "Not for sending." not in model.calls[-1].prompt
