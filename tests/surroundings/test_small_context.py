"""A model whose context is far smaller than its agent's window."""

from tests.surroundings.steps import chat, request


async def test_the_channels_talk_does_not_crowd_out_the_conversation(stage):
    stage.model.ollama_context = 4096
    defaults = {"provider": "ollama", "channelMessages": 15}
    club = await stage.open(providers={"ollama": {"baseUrl": "{model_url}"}}, defaults=defaults)
    await club.ask(club.ann, "My cat is called Miso. " + "word " * 900, club.general)
    for number in range(15):
        await chat(club, club.bob, f"remark {number}: " + "chatter " * 70)
    await club.ask(club.ann, "What is my cat called?", club.general)

    assert "Miso" in request(club) and "remark 14:" in request(club)
    assert "remark 0:" not in request(club)
