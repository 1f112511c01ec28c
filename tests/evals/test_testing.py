import re
from pathlib import Path

import pytest

from parlour import (
    ContextualChat,
    ConversationManager,
    Fault,
    ProviderError,
    ToolContext,
    ToolError,
    setup_assistant,
    tool,
)
from parlour.testing import ScriptedModel, call, tool_context
from tests.api.home import python

MANUAL = (Path(__file__).parents[2] / "docs/tools.md").read_text("utf-8")
EXAMPLES = [block for block in re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL) if "parlour.testing" in block]
SHOP = '''
from parlour import ToolContext, tool

@tool
def order_status(ctx: ToolContext, order: int) -> str:
    """Look up an order."""
    return f"Order {order} of {ctx.user_data['customer']} has shipped."
'''


@tool
def share(ctx: ToolContext, among: int) -> dict:
    """Share twelve."""
    if among < 0:
        raise ToolError("Nobody is there.")
    ctx.attach("shares.txt", "12")
    return {"each": 12 // among}


@tool(approval=True)
def refund() -> str:
    """Refund."""
    return "refunded"


async def test_the_examples_of_the_manual_pass_under_plain_pytest_and_write_nothing():
    Path("shop.py").write_text(SHOP)
    for number, example in enumerate(EXAMPLES):
        assert len(example.splitlines()) <= 10
        Path(f"test_{number}.py").write_text(example)
    done = await python("-B", "-m", "pytest", "-q", "--disable-plugin-autoload", "-p", "no:cacheprovider")
    assert "2 passed" in done.out
    assert sorted(path.name for path in Path().iterdir()) == ["shop.py", "test_0.py", "test_1.py"]


async def test_the_model_is_told_what_a_real_turn_would_tell_it():
    calls = [call(share, among=3), call(share, among=-1), call(share, among="many"), call(refund), call("missing")]
    model = ScriptedModel(calls, " Done.\n\nBye ")
    answer = await model.ask("Share", [share, refund])
    expected = ['{"each":4}', "Error: Nobody is there.", "among", "did not approve", "not available"]
    assert all(part in result for part, result in zip(expected, model.tool_results, strict=True))
    assert (answer.text, [file.name for file in answer.files]) == (" Done.\n\nBye ", ["shares.txt"])


async def test_a_tools_exception_and_a_script_that_is_too_short_fail_the_test():
    with pytest.raises(ZeroDivisionError):
        await ScriptedModel(call(share, among=0)).ask("Share", [share])
    with pytest.raises(AssertionError, match="no step for request 2"):
        await ScriptedModel(call(share, among=1)).ask("Share", [share])


async def test_a_step_can_be_used_twice_and_can_read_the_conversation_so_far():
    again = call(share, among=2)
    model = ScriptedModel(again, "a", again, lambda request: request.messages[0].text)
    await model.ask("first", [share])
    assert (await model.ask("second", [share])).text == "first"
    assert model.tool_results == ['{"each":6}'] * 2


async def test_it_stands_in_for_the_provider_of_every_interface_only_inside_its_block(model):
    manager = ConversationManager()
    manager.add_message("Hi")
    with ScriptedModel("one", "two", "three", ProviderError("Down.", Fault.DOWN)):
        assistant = await setup_assistant({"assistantName": "helper", "provider": "anthropic", "model": "any"})
        answers = [await manager.call_api(), await assistant.run("Hi"), (await ContextualChat().chat(1, "Hi"))[0]]
        with pytest.raises(ProviderError, match="Down"):
            await assistant.run("Hi")
    assert (answers, model.calls) == (["one", "two", "three"], [])
    manager.add_message("Hi")
    assert await manager.call_api() == "ok"


async def test_a_tool_context_has_what_a_real_turn_has():
    @tool
    def look(ctx: ToolContext) -> bool:
        """Look."""
        return ctx.user_data == tool_context({"shop": "north"}).user_data

    model = ScriptedModel(call(look), "Seen.")
    await model.ask("Look", [look], user_data={"shop": "north"})
    assert model.tool_results == ["true"]
    own = object()
    assert tool_context(own).user_data is own
