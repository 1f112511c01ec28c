"""Notes on a model whose context is far smaller than its agent's window."""

from parlour.memory.notebook import MAX_NOTES, Notebook
from parlour.storage.memory.member_notes import Source


async def test_many_notes_fit_the_first_question_that_ollama_gets(stage, caplog):
    stage.model.ollama_context = 2048
    defaults = {"provider": "ollama", "memory": True}
    club = await stage.open(providers={"ollama": {"baseUrl": "{model_url}"}}, defaults=defaults)
    for number in range(MAX_NOTES):
        await Notebook(club.bot.app.database, club.ann.id).add(f"note {number}: " + "word " * 50, Source())

    answer = await club.ask(club.ann, "hi")
    assert "no room for your" in answer.text and answer.text.endswith("ok")
    assert "older messages are left out" not in caplog.text
