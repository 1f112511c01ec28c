import subprocess
import sys

import pytest

LOAD_CLIENT = """
import sys
from parlour.providers import sdk
sdk.AsyncOpenAI(api_key="key", http_client=sdk.DefaultAioHttpClient())
"""


def run(code):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def test_the_client_loads_without_the_typed_models():
    run(f"{LOAD_CLIENT}assert not {{'openai.types.chat', 'openai.types.responses'}} & sys.modules.keys()")


@pytest.mark.parametrize(
    "use",
    [
        "import openai; assert openai.AsyncOpenAI is sdk.AsyncOpenAI and openai.__version__ and openai.chat",
        "from openai import *; assert OpenAI(api_key='key').chat.completions.create and APIError",
        "from openai.types import Model, chat; from openai.types.responses import Response; assert chat.ChatCompletion",
        "from openai.lib import pydantic_function_tool; import openai; assert not hasattr(openai, 'nothing')",
    ],
)
def test_a_tool_or_program_can_still_use_the_whole_sdk(use):
    run(LOAD_CLIENT + use)


def test_a_program_may_import_the_sdk_first():
    run(f"import openai{LOAD_CLIENT}assert openai.AsyncOpenAI is sdk.AsyncOpenAI")
