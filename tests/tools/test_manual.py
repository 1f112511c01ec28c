"""The tools that docs/tools.md shows work as it says."""

import re
from pathlib import Path

from parlour.testing import ScriptedModel, call

MANUAL = (Path(__file__).parents[2] / "docs/tools.md").read_text("utf-8")


def example(name):
    [source] = [block for block in re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL) if f"def {name}(" in block]
    names = {}
    exec(source, names)
    return names[name]


async def test_a_tool_reads_the_agents_user_data():
    model = ScriptedModel(call("order_status", order=1001), "It has shipped.")
    await model.ask("Where is order 1001?", [example("order_status")], user_data={"shop": "north"})
    assert model.tool_results == ["shipped"]


async def test_a_tool_numbers_a_source_and_leaves_a_receipt():
    model = ScriptedModel(call("return_policy"), "They are free [1].")
    answer = await model.ask("What do returns cost?", [example("return_policy")])
    assert model.tool_results == ["[1] Returns are free for 30 days."]
    assert "Returns" in str(answer.sources)
    assert list(answer.notices) == ["Read the rules for returns."]
