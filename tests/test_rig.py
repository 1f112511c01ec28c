"""The rig behaves as Discord does, seen through a bare discord.py client."""

import asyncio
import io
import sys
from contextlib import asynccontextmanager

import aiohttp
import discord
import pytest
from discord import app_commands, ui

from tests.rig.stage import DROP, Stage, until

ECHO_BOT = """
import os, sys, discord
client = discord.AutoShardedClient(intents=discord.Intents.default(), shard_count=2, shard_ids=[int(sys.argv[1])])
@client.event
async def on_message(message):
    if not message.author.bot:
        await message.reply(f"shard {sys.argv[1]}")
client.run(os.environ["DISCORD_TOKEN"])
"""


@pytest.fixture
async def stage():
    async with Stage([], rate_limits=False) as stage:
        stage.ann, stage.club = stage.user("ann", locale="ja"), stage.guild("club")
        stage.general = stage.channel(stage.club, "general")
        yield stage


@asynccontextmanager
async def running(stage):
    with stage.in_process():
        async with discord.AutoShardedClient(intents=discord.Intents.default()) as client:
            client.tree, client.heard = app_commands.CommandTree(client), []

            @client.event
            async def on_message(message):
                client.heard.append(message)

            await client.login(stage.discord.token)
            task = asyncio.create_task(client.connect())
            await stage.connected()
            yield client
        await task


@pytest.fixture
async def client(stage):
    async with running(stage) as client:
        yield client


async def refusal(request):
    with pytest.raises(discord.HTTPException) as caught:
        await request
    return caught.value.code


async def test_content_is_blank_without_the_intent_unless_the_bot_is_addressed(stage, client):
    aside = await stage.say(stage.ann, "aside", stage.general, mention=False)
    await stage.say(stage.ann, stage.discord.bot.mention, reply_to=aside)
    await stage.forward(stage.ann, aside)
    await stage.voice(stage.ann, b"ogg")
    await stage.say(stage.ann, "", sticker="wave", poll=["Tea?", "Yes"])
    await until(lambda: len(client.heard) == 5)
    blank, reply, forward, voice, poll = client.heard
    assert blank.content == reply.reference.resolved.content == "" != reply.content
    assert forward.message_snapshots[0].content == "aside"
    assert (poll.poll.question, poll.stickers[0].name) == ("Tea?", "wave")
    assert voice.attachments[0].is_voice_message()
    stage.discord.expire_attachments()
    await refusal(voice.attachments[0].read())
    assert await (await voice.fetch()).attachments[0].read() == b"ogg"


async def test_only_a_real_edit_is_stamped(stage, client):
    question = await stage.say(stage.ann, "one")
    for change, stamped in ((stage.preview_link(question), False), (stage.edit(question, "two"), True)):
        event, _ = await asyncio.gather(client.wait_for("raw_message_edit", timeout=5), change)
        assert bool(event.message.edited_at) == stamped


async def test_forms_and_selects_carry_their_values(stage, client):
    role, seen = stage.role(stage.club, "mods", stage.ann, manage_guild=True), []
    # discord.py listens to a form or a view only once its request has returned.
    has_form, has_panel = asyncio.Event(), asyncio.Event()

    class Panel(ui.View):
        @ui.select(cls=ui.ChannelSelect)
        async def pick(self, interaction, select):
            await interaction.response.edit_message(content=select.values[0].name, attachments=[])

    class Form(ui.Modal, title="Form"):
        name = ui.Label(text="Name", component=ui.TextInput(default="kept"))
        upload = ui.Label(text="File", component=ui.FileUpload())
        size = ui.Label(text="Size", component=ui.RadioGroup(options=[discord.RadioGroupOption(label=x) for x in "SL"]))

        async def on_submit(self, interaction):
            file = await self.upload.component.values[0].to_file()
            text = f"{self.name.component.value} {self.size.component.value}"
            await interaction.response.send_message(text, file=file, view=Panel())
            has_panel.set()

    @client.tree.command()
    async def form(interaction, role: discord.Role, who: discord.Member):
        seen.extend([role.name, who.name, interaction.permissions.manage_guild, interaction.locale.value])
        await interaction.response.send_modal(Form())
        has_form.set()

    opened = await stage.slash(stage.ann, "form", stage.general, role=role, who=stage.ann)
    await asyncio.wait_for(has_form.wait(), 20)
    done = await stage.submit(opened, {"File": stage.file("a.txt", b"A"), "Size": "L"})
    assert (seen, done.text, done.files) == (["mods", "ann", True, "ja"], "kept L", {"a.txt": b"A"})
    await asyncio.wait_for(has_panel.wait(), 20)
    chosen = await stage.choose(stage.ann, done.message, stage.general)
    assert (chosen.text, chosen.files, stage.discord.violations) == ("general", {}, [])


async def test_a_user_install_has_only_its_token_and_five_follow_ups(stage, client):
    seen = []

    @client.tree.context_menu(name="Ask")
    async def ask(interaction, message: discord.Message):
        seen.append(interaction)
        await interaction.response.send_message(message.content)

    for place in (stage.group_dm(stage.ann), stage.channel(stage.guild("far", joined=False), "far")):
        asked = await stage.message_command(stage.ann, "Ask", await stage.say(stage.ann, "hi", place, mention=False))
        assert asked.text == "hi" and seen[-1].is_user_integration()
        assert await refusal(client.get_partial_messageable(place.id).send("x")) == 50001
        for _ in range(5):
            await seen[-1].followup.send("more")
        assert await refusal(seen[-1].followup.send("more")) == 40094
        asked.expire()
        assert await refusal(seen[-1].edit_original_response(content="x")) == 50027


async def test_permissions_and_thread_states_are_enforced(stage, client):
    channel = client.get_channel(stage.general.id)
    starter = await channel.send("x")
    thread = await (await starter.create_thread(name="one")).edit(name="two")
    sent, place = await thread.send("x"), stage.discord.channels[thread.id]
    await stage.archive(place)
    assert await refusal(sent.edit(content="y")) == 50083
    await thread.send("x")
    assert (place.name, place.archived) == ("two", False)
    await stage.archive(place, locked=True)
    assert await refusal(thread.send("x")) == 160005
    await stage.permit(stage.general, read_message_history=False, attach_files=False)
    assert await refusal(starter.reply("x")) == 160002
    assert await refusal(channel.send(file=discord.File(io.BytesIO(b"x"), "x"))) == 50013
    await until(lambda: not channel.permissions_for(channel.guild.me).attach_files)
    await stage.delete(stage.general)
    assert await refusal(channel.send("x")) == 10003
    assert not stage.discord.violations


async def test_the_bot_joins_posts_in_a_forum_and_is_removed(stage, client):
    guild, stage.discord.team = stage.guild("new", joined=False), [stage.ann]
    forum = stage.channel(guild, "help", forum=True)
    await asyncio.gather(client.wait_for("guild_join", timeout=5), stage.add_bot(guild))
    post = await client.get_channel(forum.id).create_thread(name="title", content="first")
    assert post.message.id == post.thread.id
    assert (await client.application_info()).team.owner.id == stage.ann.id
    await asyncio.gather(client.wait_for("guild_remove", timeout=5), stage.remove_bot(guild))


async def test_a_send_that_failed_after_its_effect_is_not_doubled(stage, client):
    channel = client.get_channel(stage.general.id)
    stage.discord.fail("/messages", 429)
    stage.discord.fail("/messages", DROP, after_effect=True)
    with pytest.raises(aiohttp.ClientError):
        await channel.send("once", nonce="n")
    await channel.send("once", nonce="n")
    assert [request.status for request in stage.discord.log if request.channel] == [429, DROP, 200]
    assert len(stage.general.messages) == 1 and not stage.discord.violations


async def test_a_wrong_token_is_refused(stage):
    with stage.in_process(), pytest.raises(discord.LoginFailure):
        async with discord.Client(intents=discord.Intents.none()) as client:
            await client.login("wrong")


async def test_missed_events_are_replayed_after_a_drop_or_a_silence(stage):
    gateway = stage.discord.gateway
    gateway.heartbeat_seconds = 0.2
    async with running(stage) as client:
        async with gateway.outage():
            await stage.say(stage.ann, "one")
        await until(lambda: gateway.resumes == 1)
        gateway.go_silent()
        await stage.say(stage.ann, "two")
        await until(lambda: [message.content for message in client.heard] == ["one", "two"])
        await gateway.invalidate()
        await until(lambda: gateway.identifies == 2)
        await stage.connected()


async def test_each_process_hears_its_own_shard():
    async with Stage([sys.executable, "-c", ECHO_BOT], quick=True) as stage:
        stage.discord.gateway.shards = 2
        ann, channel = stage.user("ann"), stage.channel(stage.guild("club", shard=1), "general")
        await stage.start(["0"], shards=1)
        second = await stage.spawn(["1"])
        questions = [await stage.say(ann, "hi"), await stage.say(ann, "hi", channel)]
        await until(lambda: [stage.answer_text(q) for q in questions] == ["shard 0", "shard 1"])
        assert 0 < second.rss_megabytes <= second.peak_megabytes
