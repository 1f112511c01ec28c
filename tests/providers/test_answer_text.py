"""Reasoning, tool calls and dead links that arrive as text never stay in an answer."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlour.messages import Message
from parlour.providers.answer_text.markup import BAR, TAGS, MarkupFilter
from tests.providers.conftest import LOOKUP, chunk, in_turn
from tests.rig.model_server import Reply

CALL = '{"name": "lookup", "arguments": {"n": 1}}'
whole_or_in_letters = pytest.mark.parametrize("cut", [lambda text: [text], list], ids=["whole", "in letters"])


def deepseek(text):
    return text.replace("|", BAR)


@whole_or_in_letters
@pytest.mark.parametrize(
    "text",
    [
        "<thought>PLAN</thought>Hello",
        "\n<think>PLAN</think>\n\n<think>PLAN</think>Hello",
        "Hel<thinking>PLAN</thinking>lo",
        "[THINK]PLAN[/THINK]Hello",
        "◁think▷PLAN◁/think▷Hello",
        "<|channel>thought\nPLAN<channel|>Hello",
        "<|channel|>analysis<|message|>PLAN<|end|><|start|>assistant<|channel|>final<|message|>Hello<|return|>",
        "Hello<tool_call>{PLAN}</tool_call>",
    ],
)
async def test_reasoning_is_in_no_piece_of_the_answer(model, caller, cut, text):
    model.script = lambda call: Reply(cut(text))
    assert (await caller.reply()).message.text.strip() == "Hello"


@whole_or_in_letters
async def test_a_reasoning_section_within_an_answer_is_shown(model, caller, cut):
    answer = "<verdict>No</verdict>\n<reasoning>It is too late.</reasoning>"
    model.script = lambda call: Reply(cut(f"<reasoning>PLAN</reasoning>{answer}"))
    assert (await caller.reply()).message.text == answer


@whole_or_in_letters
async def test_reasoning_that_has_only_a_closing_tag_does_not_stay(model, caller, cut):
    model.script = lambda call: Reply(cut("PLAN\n</think>\n\nHello"))
    assert (await caller.outputs())[-1].message.text == "Hello"
    assert (await caller.reply()).message.text == "Hello", "the next answer streams none of it"
    assert "reasoning parser" in caller.warnings[0]


@pytest.mark.parametrize("text", ["PLAN, so: </think>\nHello", "<think>PLAN</think>Hello", "Hello"])
async def test_a_model_that_is_known_to_begin_inside_a_thought_never_streams_it(model, caller, text):
    model.script = lambda call: Reply(list(text))
    assert (await caller.reply(model="Qwen/QwQ-32B")).message.text == "Hello"


CUT_SHORT = Reply(["One"], finish_reason="length")  # is seen only if it is not held back


async def test_an_answer_without_the_tag_ends_the_holding_back(model, caller):
    model.script = in_turn(Reply(["PLAN</think>Hi"]), Reply(["Plain"]), CUT_SHORT)
    await caller.outputs()
    assert [(await caller.reply()).message.text for _ in range(2)] == ["Plain", "One"]


async def test_held_reasoning_that_the_limit_cuts_off_is_not_shown(model, caller):
    model.script = lambda call: CUT_SHORT
    assert (await caller.reply(model="deepseek-r1")).message.text == ""


async def test_a_server_that_sends_the_reasoning_apart_is_not_held_back(model, caller):
    model.script = lambda call: Reply(raw=[chunk(reasoning_content="PLAN"), chunk("length", content="One")])
    assert (await caller.reply(model="deepseek-r1", api="chat")).message.text == "One"


async def test_a_tag_that_a_member_dictates_delays_nobody(model, caller):
    model.script = in_turn(Reply(["a</think>b"]), CUT_SHORT)
    await caller.outputs(Message("user", "Say a</think>b"))
    assert (await caller.reply()).message.text == "One"


@whole_or_in_letters
@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"<tool_call>{CALL}",
        "<tool_call>\n<function=lookup>\n<parameter=n>\n1\n</parameter>\n</function>\n</tool_call>",
        "<tool_call>lookup\n<arg_key>n</arg_key>\n<arg_value>1</arg_value>\n</tool_call>",
        '<function=lookup>{"n": 1}</function>',
        '<function_calls><invoke name="lookup"><parameter name="n">1</parameter></invoke></function_calls>',
        f"[TOOL_CALLS][{CALL}]",
        '[TOOL_CALLS]lookup[ARGS]{"n": 1}',
        f"<|python_tag|>{CALL}",
        '{"name": "lookup", "parameters": {"n": 1}}',
        '<|channel|>commentary to=functions.lookup <|constrain|>json<|message|>{"n": 1}<|call|>',
        '<|tool_calls_section_begin|><|tool_call_begin|>functions.lookup:0<|tool_call_argument_begin|>{"n": 1}',
        deepseek('<|tool▁calls▁begin|><|tool▁call▁begin|>lookup<|tool▁sep|>{"n": 1}<|tool▁calls▁end|>'),
        deepseek('<|DSML|tool_calls><|DSML|invoke name="lookup"><|DSML|parameter name="n">1</|DSML|parameter>'),
    ],
)
async def test_a_call_that_is_written_as_text_is_the_call_that_it_is(model, caller, cut, text):
    model.script = lambda call: Reply(cut(text))
    message = (await caller.reply(tools=[LOOKUP])).message
    assert message.text.strip() == ""
    assert [(call.name, json.loads(call.arguments)) for call in message.calls] == [("lookup", {"n": 1})]


@whole_or_in_letters
@pytest.mark.parametrize(
    "text",
    [
        f"Like this:\n```xml\n<tool_call>{CALL}</tool_call>\n```\nSee?",
        f"~~~\n<tool_call>{CALL}</tool_call>\n~~~",
        f"Write `<tool_call>{CALL}</tool_call>` or `<think>`.",
        "Models put thoughts between <think> and </think> tags, and calls in <tool_call> tags.",
        "Models put their thoughts in <think>...</think> tags. Strip those.",
        "Two forms: <think>...</think>, or **<think>x</think>**.",
        "It opens with `<think>` and ends with\n</think>\non a line.",
        "Tags:\n<think> opens a thought.",
        '{"name": "Ann", "age": 5}',
        "a < b, [1] and [T",
    ],
)
async def test_code_and_talk_about_tags_are_posted_as_they_are(model, caller, cut, text):
    model.script = lambda call: Reply(cut(text))
    message = (await caller.reply(tools=[LOOKUP])).message
    assert (message.text, message.calls) == (text, ())


@pytest.mark.parametrize("text", ["<think>PLAN", '<tool_call>{"name": "lookup", "argu', '{"name": "lookup", "para'])
async def test_what_the_limit_cuts_off_is_neither_shown_nor_run(model, caller, text):
    model.script = lambda call: Reply([text], finish_reason="length")
    message = (await caller.reply(tools=[LOOKUP])).message
    assert (message.text, message.calls) == ("", ())


@whole_or_in_letters
async def test_a_link_into_the_sandbox_becomes_its_name(model, caller, cut):
    text = "Get [the chart](sandbox:/mnt/data/a (1).png) or sandbox:/mnt/data/b.csv, see [docs](https://x.org/s)!"
    model.script = lambda call: Reply(cut(text))
    reply = await caller.reply(api="responses", code="hosted")
    assert reply.message.text == "Get the chart or b.csv, see [docs](https://x.org/s)!"


async def test_a_link_with_many_open_brackets_does_not_hang_the_filter(model, caller):
    text = "[x](" + "(aaaaaaaa" * 40 + "\n"
    model.script = lambda call: Reply([text])
    assert (await caller.reply(code=True)).message.text == text


FRAGMENTS = [*TAGS[::3], "<think>", "</think>", "<tool_call>", CALL, "<", "[", "`", "```", "~", " ", "\n", "a"]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join), st.lists(st.integers(0, 120), max_size=30))
def test_the_answer_is_the_same_however_the_text_is_cut(text, places):
    def read(pieces):
        markup = MarkupFilter({"lookup"})
        return "".join(map(markup.feed, pieces)) + markup.flush(), markup.call_blocks

    assert read(text[start:end] for start, end in itertools.pairwise([0, *sorted(places), None])) == read([text])
