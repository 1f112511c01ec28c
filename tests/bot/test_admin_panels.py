"""What the admins' panels say is what happens."""

import json

import pytest

from parlour.storage import guilds
from tests.bot.admin_steps import change, create, fill, offered, pick, run, section, stored, talk_to
from tests.rig.waiting import until


async def panel_of(club, name="pirate"):
    return (await run(club, "agents show", agent=name)).message


async def usage_csv(club):
    download = await club.click(club.admin, (await run(club, "usage")).message, "CSV")
    return b"".join(download.files.values()).decode("utf-8-sig")


async def test_a_new_default_agent_reaches_members_who_never_chose_one(club):
    await club.ask(club.ann, "hi", club.general)
    await talk_to(club, "helper", club.bob)
    await pick(club, await section(club, "Default agent"), "poet")
    for user, prompt in [(club.ann, "You are a poet."), (club.bob, "You are a helper.")]:
        await club.ask(user, "again", club.general)
        assert club.prompt == prompt


@pytest.mark.parametrize("name", ["helper", "poet"])
async def test_the_default_or_a_chosen_agent_is_back_after_hide_and_show(club, name):
    if name == "poet":
        await club.slash(club.ann, "agent", club.general, name=name)
    await club.ask(club.ann, "hi", club.general)
    panel = await panel_of(club, name)
    for label, answers in [("Hide", False), ("Show to members", True)]:
        await club.click(club.admin, panel, label)
        await club.ask(club.ann, "again", club.general)
        assert (club.prompt == f"You are a {name}.") == answers


async def test_retry_on_a_private_try_is_answered_by_the_hidden_agent(club):
    await create(club, hidden=True)
    tried = await run(club, "agents try", agent="pirate", message="hi")
    await club.click(club.admin, tried.message, "Retry")
    assert (len(club.model.calls), club.prompt) == (2, "You are a pirate.")


async def test_a_public_bots_panel_says_that_hiding_does_not_reach_dms(stage):
    club = await stage.open(access={"public": True})
    assert (
        "anyone can use this agent in DMs" in (await club.click(club.admin, await panel_of(club, "poet"), "Hide")).text
    )
    assert "poet" in await offered(club, club.ann, club.discord.dm(club.ann))


async def test_an_import_is_offered_to_no_more_members_than_its_original(stage):
    elsewhere = stage.channel(stage.guild("other"), "lobby")
    crew = stage.role(stage.server, "crew", stage.ann)
    club = await stage.open()
    await create(club, "secret", hidden=True)
    panel = (await create(club)).message
    await club.click(club.admin, panel, "Roles")
    await pick(club, panel, crew)
    for name in ("secret", "pirate"):
        [data] = (await run(club, "agents export", agent=name)).files.values()
        await run(club, "agents import", file=club.file("a.json", data))
        abroad = await run(club, "agents import", elsewhere, file=club.file("a.json", data))
    assert "kept for roles that this server lacks" in abroad.text
    assert await offered(club, club.ann) == ["helper", "poet", "pirate", "pirate 2"]
    assert await offered(club, club.bob) == await offered(club, club.ann, elsewhere) == ["helper", "poet"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
async def test_agent_files_and_prompts_are_read_however_they_were_saved(club, encoding):
    prompt = "Vous êtes un pirate très âgé.\nRépondez toujours en français, même à une question étrange."
    text = json.dumps({"name": "pirate", "prompt": prompt}, ensure_ascii=False, indent=1).replace("\n", "\r\n")
    await run(club, "agents import", file=club.file("a.json", text.encode(encoding)))
    await create(club, "typed", "", file=club.file("a.txt", prompt.replace("\n", "\r\n").encode(encoding)))
    assert (await stored(club)).prompt == (await stored(club, "typed")).prompt == prompt


async def test_undo_takes_back_the_last_change_of_any_kind_and_says_which(stage, database_url):
    stage.database_url = database_url
    crew = stage.role(stage.server, "crew", stage.bob)
    club = await stage.open()
    panel = (await create(club)).message
    await change(club, panel, "Edit", prompt="Second.")
    await club.click(club.admin, panel, "Hide")
    assert "Undid this change to `pirate`: Hidden from members." in (await club.click(club.admin, panel, "Undo")).text
    assert "pirate" in await offered(club, club.ann)

    await club.click(club.admin, panel, "Roles")
    await pick(club, panel, crew)
    await club.click(club.admin, panel, "Open the agent")
    assert ": Roles." in (await club.click(club.admin, panel, "Undo")).text
    assert "pirate" in await offered(club, club.ann)
    assert "Redid this change" in (await club.click(club.admin, panel, "Redo")).text
    assert "pirate" not in await offered(club, club.ann)
    assert (await stored(club)).prompt == "Second."


async def test_undo_is_not_offered_after_a_change_to_the_documents(club):
    await create(club)
    documents = (await run(club, "agents documents", agent="pirate", file=club.file("map.md", b"Gold."))).message
    panel = await panel_of(club)
    assert "Undo" not in panel.buttons
    await change(club, panel, "Edit", prompt="Second.")
    await pick(club, documents, "map.md")
    await club.click(club.admin, documents, "Confirm")
    assert "Undo" not in (await panel_of(club)).buttons
    assert "no longer be undone" in (await club.click(club.admin, panel, "Undo")).text
    assert (await stored(club)).retrieval


async def test_a_previous_version_without_an_audience_is_restored_and_the_audience_stays(club):
    await create(club, hidden=True)
    await club.bot.app.database.write(
        guilds.change_agent, 1, {"name": "captain", "prompt": "New."}, {"name": "pirate", "prompt": "Old."}
    )
    await club.bot.app.database.write(guilds.put, club.server.id, settings={"hidden_agents": ["captain"]})
    club.bot.app.servers.forget(club.server.id)
    await club.click(club.admin, await panel_of(club, "captain"), "Undo")
    assert (await stored(club)).prompt == "Old."
    assert "pirate" not in await offered(club, club.ann)


async def test_a_refused_form_opens_again_with_what_was_typed(club):
    refusal = await create(club, "poet", "Arr.", description="Salty", hidden=True)
    await change(club, refusal.message, "Back to the form", name="pirate")
    agent = await stored(club)
    assert (agent.prompt, agent.description) == ("Arr.", "Salty")
    assert "pirate" not in await offered(club, club.ann)

    refusal = await change(club, await panel_of(club), "Limits", temperature="3", response_tokens="200")
    refusal = await change(club, refusal.message, "Back to the form", temperature="4")
    await change(club, refusal.message, "Back to the form", temperature="1")
    agent = await stored(club)
    assert (agent.temperature, agent.response_tokens) == (1, 200)


async def test_a_refused_budget_keeps_whom_it_was_for(club):
    refusal = await change(club, await section(club, "Budgets"), "Set a budget", tokens="lots", who=[club.bob])
    form = json.dumps((await club.click(club.admin, refusal.message, "Back to the form")).modal)
    assert "lots" in form
    assert str(club.bob.id) in form


async def test_the_new_settings_are_set_in_forms_and_switches(stage):
    club = await stage.open(admins={"imageGeneration": True})
    panel = (await create(club)).message
    await change(club, panel, "Limits", top_p="0,9")
    await change(club, panel, "Channel", channel_messages="12")
    await club.click(club.admin, panel, "Model and tools")
    assert "Make images" in panel.options
    assert "Search the web" not in panel.options
    await pick(club, panel, ["Memory", "Read links", "Search before each question"], "more")
    agent = await stored(club)
    assert (agent.top_p, agent.channel_messages, agent.retrieval) == (0.9, 12, "always")
    assert (agent.memory, agent.links, agent.summarize) == (True, True, False)
    await pick(club, panel, ["Memory"], "more")
    agent = await stored(club)
    assert (agent.memory, agent.links, agent.retrieval) == (True, False, True)


async def test_a_rename_keeps_an_agents_usage_whole(stage, database_url):
    stage.database_url = database_url
    club = await stage.open()
    await create(club)
    await talk_to(club, "pirate")
    await fill(club, await run(club, "agents edit", agent="pirate"), name="captain")
    await club.ask(club.ann, "again", club.general)
    table = await usage_csv(club)
    assert (table.count("captain"), table.count("pirate")) == (1, 0)


async def test_an_upload_is_counted_under_the_admins_name(stage):
    club = await stage.open(embeddings={"model": "rig-embeddings"})
    await create(club)
    await run(club, "agents documents", agent="pirate", file=club.file("map.txt", b"The gold is here."))
    assert "admin" in await usage_csv(club)


async def test_the_menu_of_blocked_members_shows_names_even_of_those_who_left(club):
    panel = await section(club, "Blocked roles and members")
    await pick(club, panel, club.ann)
    club.server.outsiders.add(club.ann)
    await pick(club, panel, club.bob)
    assert list(panel.options) == ["1. ann", "2. bob"]


async def test_one_day_is_not_called_days(club):
    panel = await section(club, "Retention")
    assert "after 1 day," in (await change(club, panel, "Set the days", days="1")).text
    assert "1 day\n" in (await club.click(club.admin, panel, "Confirm")).text


async def test_a_budget_that_cannot_pay_for_an_answer_is_called_so(club):
    panel = await section(club, "Budgets")
    assert "cannot pay" not in (await change(club, panel, "Set a budget", tokens="50000")).text
    told = await change(club, panel, "Set a budget", tokens="20", who=[club.bob])
    assert told.text.count("20 tokens a day cannot pay for one answer from helper, poet") == 1
    assert "cannot pay" in (await section(club, "Budgets")).text


async def test_a_model_that_is_no_longer_offered_is_reported_in_the_panel_and_once_in_the_log(stage, database_url):
    stage.database_url = database_url
    log = stage.channel(stage.server, "log")
    club = await stage.open(admins={"models": ["rig-model", "big"]})
    await pick(club, await section(club, "Log channel"), log)
    await run(club, "agents import", file=club.file("a.json", b'{"name": "pirate", "prompt": "Arr.", "model": "big"}'))
    warning = "no longer offers `big`, so `pirate` now uses `rig-model`"

    def warnings():
        return [message for message in log.messages.values() if warning in message.text]

    await club.open()
    await until(warnings)
    await club.open()
    panel = await panel_of(club)
    assert warning in panel.text
    await club.click(club.admin, panel, "Model and tools")
    await pick(club, panel, "rig-model", "model")
    assert warning not in panel.text
    assert len(warnings()) == 1


async def test_admins_choose_among_models_of_several_providers(stage):
    providers = {"other": {"baseUrl": "{model_url}", "api": "responses"}}
    models = ["rig-model", "org/big:free", {"provider": "other", "model": "rig-model"}]
    club = await stage.open(providers=providers, defaults={"api": "chat"}, admins={"models": models})
    panel = (await create(club)).message
    await club.click(club.admin, panel, "Model and tools")
    for label, model, field in [
        ("org/big:free", "org/big:free", "messages"),
        ("rig-model (other)", "rig-model", "input"),
    ]:
        await pick(club, panel, label, "model")
        assert (await talk_to(club, "pirate")).text == "ok"
        assert club.model.calls[-1].body["model"] == model
        assert field in club.model.calls[-1].body


@pytest.mark.parametrize("typed", ["案内\u3000係", "Mira  Bell", "Cafe\u0301", "Mira \U0001fa77"])
async def test_an_agent_is_found_by_the_name_that_was_typed_to_make_it(club, typed):
    await create(club, typed)
    assert "You are a pirate." in (await panel_of(club, typed.upper())).text
    assert (await club.slash(club.admin, "agents show", club.general, typing_in="agent", agent=typed)).choices
    await talk_to(club, typed)
    assert club.prompt.startswith("You are a pirate.")


async def test_files_that_share_a_name_in_one_upload_are_reported(club):
    await create(club)
    panel = (await run(club, "agents documents", agent="pirate")).message
    await change(club, panel, "Add files", files=[club.file("README.md", text) for text in (b"Gold.", b"Rum.")])
    assert "`README.md`. Several files have this name" in panel.text
