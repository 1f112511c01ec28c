"""Reading answers, from servers that keep to the format and from those that do not."""

import asyncio
import base64
import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlour.messages import File
from parlour.providers import Working
from parlour.providers.apis.stream_reader import EventLines
from parlour.usage import Usage
from tests.providers.conftest import LOOKUP, chunk, role_apis
from tests.rig.model_server import Reply
from tests.rig.waiting import until


@role_apis
@pytest.mark.parametrize("finish", ["stop", "length", "content_filter"])
async def test_text_streams_in_pieces_and_ends_in_one_reply(model, caller, api, finish):
    model.script = lambda call: Reply(["Hel", "lo ", "世界"], finish_reason=finish)
    *pieces, reply = await caller.outputs(api=api)
    assert pieces == ["Hel", "lo ", "世界"]
    assert (reply.message.text, reply.finish, reply.model) == ("Hello 世界", finish, "gpt-6-luna")
    assert reply.usage == Usage(model.calls[0].input_tokens, 3)


@role_apis
async def test_no_text_within_the_limit_is_a_reply_and_not_a_fault(model, caller, api):
    model.script = lambda call: Reply([], finish_reason="length")
    reply = await caller.reply(api=api)
    assert (reply.message.text, reply.finish, len(model.calls)) == ("", "length", 1)


@role_apis
async def test_calls_share_the_connection_that_warming_opened(model, caller, api):
    await caller.providers.warm(caller.agent(api=api))
    assert not model.calls
    for _ in range(3):
        await caller.reply(api=api)
    assert {call.transport for call in model.calls} == {model.other_calls[0].transport}


@role_apis
async def test_closing_the_stream_ends_the_call(model, caller, api):
    model.script = lambda call: Reply(["a"], stall=True)
    stream = caller.providers.stream(caller.request(api=api))
    assert await anext(stream) == "a"
    await stream.aclose()
    await until(lambda: model.calls[0].disconnected)


async def test_cancelling_ends_the_call(model, caller):
    model.script = lambda call: Reply([], stall=True)
    task = asyncio.create_task(caller.reply())
    await until(lambda: model.calls)
    task.cancel()
    await until(lambda: model.calls[0].disconnected and task.cancelled())


HI, STOP, DONE = chunk(content="Hi"), chunk("stop"), b"data: [DONE]\n\n"
ODD_STREAMS = {
    "no choices, as Azure starts": Reply(raw=[{"choices": [], "model": ""}, HI, STOP]),
    "a choice with no delta": Reply(raw=[{"choices": [{"content_filter_results": {}}]}, HI, STOP]),
    "null fields": Reply(raw=[{"choices": None, "usage": None}, chunk(content=None, tool_calls=None), HI, STOP]),
    "comments": Reply(raw=[b": OPENROUTER PROCESSING\n\n", HI, STOP]),
    "an empty data line": Reply(raw=[b"data:\n\n", HI, STOP]),
    "CRLF and no space": Reply(raw=[f"data:{json.dumps(HI)}\r\n\r\n".encode(), STOP]),
    "no finish reason": Reply(raw=[HI, DONE]),
    "content in parts": Reply(raw=[chunk(content=[{"type": "thinking"}, {"type": "text", "text": "Hi"}]), STOP]),
    "a refusal": Reply(raw=[chunk(refusal="Hi"), STOP]),
    "reasoning": Reply(raw=[chunk(reasoning="hm"), chunk(reasoning_content="hm"), HI, STOP]),
    "think tags": Reply(raw=[chunk(content=text) for text in ("<thi", "nk>hm</th", "ink>\n\n", "Hi")] + [STOP]),
    "cut before the usage": Reply(raw=[HI, STOP], hang_up=True),
    "left open after its end": Reply(raw=[HI, STOP, DONE], stall=True),
}


@pytest.mark.parametrize("name", ODD_STREAMS)
async def test_an_odd_stream_still_gives_its_answer(model, caller, name):
    model.script = lambda call: ODD_STREAMS[name]
    reply = await caller.reply()
    assert (reply.message.text, reply.finish, reply.usage, len(model.calls)) == ("Hi", "stop", None, 1)


async def test_an_answer_that_only_looks_like_the_start_of_a_thought_is_shown(model, caller):
    model.script = lambda call: Reply(["<", "th"])
    assert (await caller.reply()).message.text == "<th"


async def test_usage_has_the_cache_and_reasoning_that_only_the_total_shows(model, caller):
    details = {"cached_tokens": 60, "cache_write_tokens": 30}
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 125, "prompt_tokens_details": details}
    model.script = lambda call: Reply(raw=[HI, STOP, {"choices": [], "usage": usage, "model": "dated-name"}])
    reply = await caller.reply()
    assert (reply.usage, reply.model) == (Usage(100, 25, 60, 30), "dated-name")


def part(name=None, arguments=None, **place):
    return {"function": {"name": name, "arguments": arguments}} | place


CALL_DELTAS = {
    "interleaved by index": [
        part("a", '{"n"', index=0, id="x"),
        part("b", index=1, id="y"),
        part(None, ":1}", index=0),
    ],
    "no index": [part("a", '{"n"', id="x"), part(None, ":1}"), part("b", "", id="y")],
    "one index for all": [part("a", '{"n":1}', index=0, id="x"), part("b", index=0, id="y")],
    "neither index nor id": [part("a", '{"n":1}', id=""), part("b", id="")],
    "the name repeated": [part("a", '{"n"', id="x"), part("a", ":1}", id="x"), part("b", id="y")],
    "arguments as an object": [part("a", {"n": 1}, index=0), part("b", {}, index=1)],
}


@pytest.mark.parametrize("name", CALL_DELTAS)
async def test_calls_are_put_together_however_they_arrive_and_whatever_the_finish_reason(model, caller, name):
    model.script = lambda call: Reply([], raw_deltas=[{"tool_calls": [delta]} for delta in CALL_DELTAS[name]])
    calls = (await caller.reply(tools=[LOOKUP])).message.calls
    assert [(call.name, call.arguments) for call in calls] == [("a", '{"n":1}'), ("b", "{}")]
    assert len({call.id for call in calls} - {""}) == 2


def citation(file, name):
    return {"type": "container_file_citation", "container_id": "cntr_1", "file_id": file, "filename": name}


async def test_hosted_tools_are_announced_counted_and_deliver_their_files(model, caller):
    model.container_files = {"cfile_1": b"a,b"}
    items = [{"type": f"{tool}_call", "id": tool} for tool in ("web_search", "code_interpreter", "image_generation")]
    items[2]["result"] = base64.b64encode(b"picture").decode()
    model.script = lambda call: Reply(["Done"], items=items, annotations=[citation("cfile_1", "../data/t.csv")] * 2)
    settings = {"api": "responses", "code": "hosted", "web_search": True, "image_generation": True}

    *outputs, reply = await caller.outputs(**settings)

    assert outputs == [
        Working("web_search"),
        Working("code_interpreter"),
        Working("image_generation"),
        File("image-1.png", "image/png", b"picture"),
        "Done",
        File("t.csv", "text/csv", b"a,b"),
    ]
    body = model.calls[0].body
    assert [tool["type"] for tool in body["tools"]] == ["code_interpreter", "web_search", "image_generation"]
    assert reply.usage.extra_calls == 3
    assert caller.providers.most(caller.request(**settings), 0).extra_calls == body["max_tool_calls"]


async def test_files_that_are_gone_or_too_many_are_named_and_the_answer_is_kept(model, caller):
    model.container_files = {f"f{number}": b"x" for number in range(1, 11)}
    model.script = lambda call: Reply(["Done"], annotations=[citation(f"f{n}", f"{n}.txt") for n in range(11)])
    *outputs, reply = await caller.outputs(api="responses", code="hosted")
    assert sum(isinstance(output, File) for output in outputs) == 9
    assert reply.message.text == "Done\n\n(I could not attach 0.txt.)\n\n(I could not attach 10.txt.)"


def cut(whole, places):
    return [whole[start:end] for start, end in itertools.pairwise([0, *sorted(places), None])]


cuts = st.lists(st.integers(0, 60), max_size=20)


@given(st.lists(st.text().map(lambda text: json.dumps(text, ensure_ascii=False).encode())), cuts)
def test_events_are_the_same_however_the_bytes_are_cut(events, places):
    lines, stream = EventLines(60), b"".join(b"event: x\ndata: " + data + b"\r\n\n" for data in events)
    assert [data for piece in cut(stream, places) for data in lines.feed(piece)] == events
