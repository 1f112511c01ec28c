"""A real, tiny model for the tests that are marked `local_model`, and what it needs in order to call a tool."""

import pytest

from parlour.messages import Message, ToolCall, ToolSpec

TEST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# The model's own template has no place for tools, so llama.cpp would drop them.
TOOL_TEMPLATE = r"""
{%- if tools %}{{ '<|im_start|>system\nTools:\n' }}
{%- for t in tools %}{{ t | tojson }}{{ '\n' }}{% endfor %}{{ '<|im_end|>\n' }}{% endif %}
{%- for m in messages %}{{ '<|im_start|>' + m.role + '\n' + (m.content or '') }}
{%- for c in m.tool_calls or [] %}{{ '<tool_call>\n{"name": "' + c.function.name + '", "arguments": ' }}
{{- c.function.arguments | tojson }}{{ '}\n</tool_call>' }}{% endfor %}{{ '<|im_end|>\n' }}{% endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}
""".strip()

RUN_PYTHON = ToolSpec(
    "run_python",
    "Run Python code.",
    {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]},
)
TOOL_QUESTION = "What is 17*23?"


def worked_examples():
    """Two turns that use run_python. After them, at temperature 0, the model calls it for TOOL_QUESTION."""
    messages = []
    for number, (product, result) in enumerate([("12*12", 144), ("31*45", 1395)]):
        call = ToolCall(f"example{number}", "run_python", f'{{"code": "print({product})"}}')
        messages += [
            Message("user", f"What is {product}?"),
            Message("assistant", "", calls=(call,)),
            Message("tool", str(result), call_id=call.id),
            Message("assistant", f"It is {result}."),
        ]
    return messages


@pytest.fixture(scope="session")
def gguf():
    """The path of TEST_MODEL, which is downloaded and converted once for the machine. Import this to use it."""
    from parlour.providers.local.weights import fetch

    return fetch(TEST_MODEL)
