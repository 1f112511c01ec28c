import asyncio
import gc
import weakref

import pytest

from parlour import ContextManager, ContextualChat, InputError, ProviderError
from parlour.config import ProviderSettings
from parlour.providers.local.server import LocalServer
from tests.api.home import REFUSED, echo, said
from tests.local_model import gguf  # noqa: F401
from tests.rig.model_server import Reply
from tests.rig.waiting import until

ORDER = {
    "hello": "Hi, how can I help you?",
    "I'm hungry": "What would you like to eat?",
    "sandwitches": "What kind of sandwich would you like?",
    "ham&egg        ": "Would you like that on a white or wheat bread?",
    "wheet": "Would you like anything else with your ham and egg sandwich on wheat bread?",
    "Everything is fine, thank you.": "Great! Your order has been placed. Enjoy your meal!",
}
SIBLINGS = {
    "おはよー": "おはよー！今日の予定は？",
    "いつも通り、特にないよ": "じゃあ、今日は一緒に遊ぼうよ！",
    "何かしたいことある？": "うん、今日は映画を見よう！",
    "いいね。 どんなのがいい？": "思いついた！サスペンス映画がいいかな！",
}
SCENE = "これは兄と親しい妹との会話です。仲良しなので丁寧語を使わずに話してください。"


async def play(model, chat, script):
    for question, answer in script.items():
        model.script = lambda _, answer=answer: Reply([" ", answer, "\n"])
        assert (await chat.chat("user1234567890", question))[0] == answer
    return [call.body.get("prompt") for call in model.calls]


async def test_a_completions_prompt_is_the_last_three_exchanges_as_a_script(model):
    prompts = await play(model, ContextualChat("k", username="human", agentname="AI", api="completions"), ORDER)
    assert prompts[0] == "human:hello\nAI:"
    assert prompts[1] == "human:hello\nAI:Hi, how can I help you?\nhuman:I'm hungry\nAI:"
    assert prompts[5].split("\n") == [
        "human:sandwitches",
        "AI:What kind of sandwich would you like?",
        "human:ham&egg        ",
        "AI:Would you like that on a white or wheat bread?",
        "human:wheet",
        "AI:Would you like anything else with your ham and egg sandwich on wheat bread?",
        "human:Everything is fine, thank you.",
        "AI:",
    ]
    assert model.calls[0].body["stop"] == ["human:", "AI:"]


async def test_the_description_is_always_the_first_line(model):
    chat = ContextualChat("k", username="兄", agentname="妹", chat_description=SCENE, api="completions")
    prompts = await play(model, chat, SIBLINGS | {"うん": "やった"})
    assert prompts[3] + SIBLINGS["いいね。 どんなのがいい？"] == "\n".join(
        [SCENE, *(f"兄:{q}\n妹:{a}" for q, a in SIBLINGS.items())]
    )
    assert prompts[4].startswith(f"{SCENE}\n兄:いつも通り")


async def test_by_default_it_sends_role_messages_with_its_own_key_and_writes_no_file(model, tmp_path):
    _, raw = await ContextualChat("sk-mine").chat(1, "hello")
    [call] = model.calls
    assert (call.api, call.headers["Authorization"], call.body["temperature"]) == ("chat", "Bearer sk-mine", 0.5)
    assert 2000 in (call.body.get("max_tokens"), call.body.get("max_completion_tokens"))
    assert "customer" in call.turns[0][1]
    assert (raw["model"], raw["finish_reason"], raw["usage"]["completion_tokens"]) == ("gpt-6-luna", "stop", 1)
    assert list(tmp_path.iterdir()) == []


async def test_a_count_of_zero_sends_no_context(model):
    await play(model, ContextualChat(context_count=0), ORDER)
    assert {len(call.turns) for call in model.calls} == {2}


class Plain(dict):
    set, remove = dict.__setitem__, dict.pop


class Awaited(dict):
    async def get(self, key):
        return super().get(key)

    async def set(self, key, messages):
        self[key] = messages

    async def remove(self, key):
        del self[key]


@pytest.mark.parametrize("kind", [Plain, Awaited])
async def test_a_custom_manager_holds_the_context_and_a_failure_leaves_it_alone(model, kind):
    contexts, model.script = kind(), echo
    chat = ContextualChat(context_manager=contexts)
    await chat.chat("a", "one")
    model.script = lambda _: REFUSED
    with pytest.raises(ProviderError):
        await chat.chat("a", "two")
    assert contexts == {"a": said("one", "re: one")}
    await chat.reset("a")
    assert contexts == {}
    contexts["a"] = ["one"]
    with pytest.raises(InputError, match="role"):
        await chat.chat("a", "two")


def test_an_expired_context_leaves_memory_when_any_other_is_used():
    contexts, message = ContextManager(), Plain(role="user", content="hello")
    contexts.set("old", [message])
    assert contexts.get("old") == [message]
    held, contexts.timeout = weakref.ref(message), 0
    del message
    contexts.get("other")
    gc.collect()
    assert held() is None


async def test_calls_for_one_key_run_in_order_and_another_key_does_not_wait(model):
    chat = ContextualChat()
    model.script = lambda call: Reply(stall=True) if call.last_user_text == "stuck" else echo(call)
    stuck = asyncio.create_task(chat.chat("other", "stuck"))
    await until(lambda: model.calls)
    await asyncio.gather(*(chat.chat("a", text) for text in "123"))
    assert [text for _, text in model.calls[-1].turns[1:]] == ["1", "re: 1", "2", "re: 2", "3"]
    assert stuck.cancel()


@pytest.mark.local_model
async def test_a_real_model_continues_the_script_and_stops_at_the_next_label(gguf, tmp_path):  # noqa: F811
    server = LocalServer()
    await server.start(tmp_path, ProviderSettings(), str(gguf))
    try:
        options = {"api": "completions", "base_url": server.url, "temperature": 0, "max_tokens": 40}
        chat = ContextualChat(server.key, username="human", agentname="AI", **options)
        chat.context_manager.set(1, said("What is the capital of Italy?", "Rome."))
        text, raw = await chat.chat(1, "What is the capital of France?")
    finally:
        await server.stop()
    assert (text.startswith("Paris"), "human:" in text, raw["finish_reason"]) == (True, False, "stop")
