"""The checks that need no model: what an answer contains, lacks, calls and cites."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence

from parlour.api.answers import Answer
from parlour.evals.cases import Checks, ExpectedCall
from parlour.messages import ToolCall

STRAIGHT_MARKS = str.maketrans("‘’“”‐‑", "''\"\"--")
# An underscore inside a word, as in snake_case, is no emphasis.
EMPHASIS = re.compile(r"[*`]|~~|\|\||(?<!\w)_++|(?<!_)_++(?!\w)")


def problems(checks: Checks, answer: Answer, calls: Sequence[ToolCall]) -> Iterator[str]:
    """A sentence for each check that the answer fails."""
    if answer.finish_reason == "content_filter":
        yield "The provider's content filter stopped the answer."
    elif not (answer.text.strip() or answer.files):
        yield "The answer is empty."
    for text in checks.contains:
        if not _holds(answer.text, text):
            yield f'It does not contain "{text}".'
    for text in checks.lacks:
        if _holds(answer.text, text):
            yield f'It contains "{text}", which it must lack.'
    for expected in checks.calls:
        if not any(_is_call(call, expected) for call in calls):
            made = ", ".join(f"{call.name} {call.arguments}".strip() for call in calls)
            yield f"It does not call {_described(expected)}. It calls {made or 'no tool'}."
    for text in checks.cites:
        if not any(_holds(source, text) for source in answer.sources):
            yield f'It does not cite "{text}". It cites {"; ".join(answer.sources) or "nothing"}.'


def _holds(text: str, part: str) -> bool:
    """As a reader would see it: "**Ten** euros" holds "ten euros"."""
    wanted = _plain(part)
    return wanted in _plain(text) or wanted in _plain(EMPHASIS.sub("", text))


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(STRAIGHT_MARKS).casefold().split())


def _is_call(call: ToolCall, expected: ExpectedCall) -> bool:
    if call.name.casefold() != expected.tool.casefold():
        return False
    if not expected.arguments:
        return True
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return False
    return isinstance(arguments, dict) and expected.arguments.items() <= arguments.items()


def _described(expected: ExpectedCall) -> str:
    if not expected.arguments:
        return expected.tool
    return f"{expected.tool} with {json.dumps(expected.arguments, ensure_ascii=False)}"
