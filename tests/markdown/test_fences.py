import pytest

from parlour.fences import close_fences, open_fence


@pytest.mark.parametrize(
    ("text", "fence"),
    [
        ("Look:\n```python\nprint(1", "```python"),
        ("```\r\none\r\n", "```"),
        ("```js\na\n```\nThen:\n~~~sh\nls", "~~~sh"),
        ("````md\n```py\nx\n```\nmore", "````md"),
        ("```md\n```py\nx\n```\nmore", "```md"),
        ("```md\nRun:\n```sh\nls", "```md\n```sh"),
        ("1. Run:\n   ```sh\n   ls", "   ```sh"),
        ("Like this: ```py\nx", "```py"),
        ('```py\ndef f():\n    """\n    ```\n', "```py"),
        ("```py\nx\n``` and ```js\ny", "```js"),
    ],
)
def test_the_fence_that_is_open_at_the_end_is_found(text, fence):
    assert open_fence(text) == fence


@pytest.mark.parametrize("text", ["", "Prose.", "```py\nx\n```", "```py\nx```\nDone", "Type ```x``` or ` ``` `."])
def test_closed_blocks_and_inline_code_leave_no_fence_open(text):
    assert open_fence(text) == ""


def test_every_open_block_is_closed():
    assert close_fences("```md\n```sh\nls\n") == "```md\n```sh\nls\n```\n```"
