"""What members see when the model is Claude, or an open model whose server passes its markup on."""

from tests.rig.model_server import Reply

CLAUDE = {
    "providers": {"anthropic": {"baseUrl": "{model_url}", "api": "messages"}},
    "defaults": {"provider": "anthropic", "model": "claude-sonnet-5"},
}


async def test_a_question_that_claude_refuses_does_not_block_the_next(stage):
    club = await stage.open(**CLAUDE)
    club.model.script = lambda call: Reply([], finish_reason="content_filter") if "poison" in call.prompt else Reply()
    await club.ask(club.ann, "poison")
    assert (await club.ask(club.ann, "bread")).text == "ok"


async def test_claudes_thinking_is_hidden_and_goes_back_after_a_restart(stage):
    config = CLAUDE | {"defaults": CLAUDE["defaults"] | {"tools": ["server_info"]}}
    club = await stage.open(**config)
    replies = [Reply([], thought="A secret plan", tool_calls=[("server_info", {})])]
    club.model.script = lambda call: replies.pop() if replies else Reply()
    assert (await club.ask(club.ann, "Where am I?", club.general)).text == "ok"

    await club.open(**config)
    assert (await club.ask(club.ann, "Thanks", club.general)).text == "ok"
    assert club.model.calls[-1].body["messages"][1]["content"][0]["thinking"] == "A secret plan"


async def test_reasoning_with_only_a_closing_tag_stays_neither_on_screen_nor_in_the_conversation(club):
    club.reply("A secret plan\n", "</think>", "\n\nHello")
    assert (await club.ask(club.ann, "Hi")).text == "Hello"
    await club.ask(club.ann, "Again")
    assert "secret" not in club.model.calls[-1].prompt
