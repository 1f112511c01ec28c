from collections import Counter
from contextlib import aclosing
from types import SimpleNamespace

import pytest

from parlour import InputError, ToolContext, setup_assistant, tool
from tests.api.home import calling, said
from tests.rig.model_server import Reply

pytestmark = pytest.mark.usefixtures("home")
HELPER = {"assistantName": "helper", "instructions": "You help."}


async def test_a_streamed_turn_is_in_the_history_of_the_next_set_up():
    assistant = await setup_assistant(HELPER)
    assert "".join([piece async for piece in assistant.stream("tea")]) == "re: tea" == assistant.last_answer.text
    later = await setup_assistant(HELPER)
    assert later.get_history() == [{"role": "system", "content": "You help."}, *said("tea", "re: tea")]


async def test_a_closed_stream_keeps_what_was_read_and_frees_the_thread(model):
    assistant = await setup_assistant(HELPER)
    model.script = lambda _: Reply(["Once"], stall=True)
    async with aclosing(assistant.stream("a story")) as pieces:
        await anext(pieces)
        with pytest.raises(InputError, match="still streaming"):
            await assistant.run("more")
    model.script = lambda _: Reply(["Bye"])
    await assistant.run("enough")
    assert assistant.get_history(exclude_system=True) == said("a story", "Once", "enough", "Bye")


@pytest.mark.parametrize("own", [SimpleNamespace(shop="north"), [], "north", 0, Counter(tea=1)], ids=repr)
async def test_user_data_of_any_type_reaches_handlers_as_the_same_object(model, own):
    seen = []

    @tool
    def look(ctx: ToolContext) -> str:
        """Look."""
        seen.append(ctx.user_data)
        return "seen"

    before = repr(own)
    for_one_call = object()
    model.script = calling("look")
    assistant = await setup_assistant(HELPER | {"userData": own}, [look])
    await assistant.run("one", user_data=for_one_call)
    await assistant.run("two")
    assert [id(each) for each in seen] == [id(for_one_call), id(own)]
    assert repr(own) == before
