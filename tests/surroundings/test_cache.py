import random

import pytest

from parlour.config import load_config, starter

WORDS = "the quick brown fox jumps over a lazy dog while people talk about weather games and code"


@pytest.mark.parametrize("channel_messages", [0, 15])
async def test_most_of_a_long_conversation_comes_from_cache(stage, channel_messages):
    dice = random.Random(1)

    def words(count):
        return " ".join(dice.choices(WORDS.split(), k=count))

    assistant = load_config(starter.folder() / "config.json").default_agent
    settings = assistant.model_dump(include={"tools", "memory", "links", "code", "summarize"})
    club = await stage.open(
        {"agents/helper.txt": assistant.prompt},
        defaults=settings | {"channelMessages": channel_messages},
        limits={"userTokensPerDay": None, "guildTokensPerDay": None},
    )
    club.model.simulate_cache = True
    for _turn in range(80):
        for _remark in range(3):
            await club.say(club.bob, words(12), club.general, mention=False)
        club.reply(words(220))
        await club.ask(club.ann, words(15), club.general)
    share = sum(call.cached_tokens for call in club.model.calls) / sum(call.input_tokens for call in club.model.calls)
    print(f"{share:.1%} from cache")
    assert share > 0.85
