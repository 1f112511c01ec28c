"""What members do with memory, and what the model is then told."""

from tests.rig.model_server import Reply


def call_tools(club, *calls):
    """The model makes these calls, and then says "ok"."""
    club.model.script = lambda call: Reply() if call.turns[-1][0] == "tool" else Reply([], tool_calls=list(calls))


async def remember(club, user, note, channel=None):
    call_tools(club, ("remember", {"note": note}))
    return await club.ask(user, "keep this in mind", channel)


async def use(club, user, tool, channel=None, **arguments):
    """The tool's result, without the line that the conversation keeps in its place."""
    call_tools(club, (tool, arguments))
    await club.ask(user, "go on", channel)
    return club.model.calls[-1].turns[-1][1].partition("\n\n(")[0]


async def told(club, user, channel=None):
    """All that the model is sent in a new conversation."""
    club.reply("ok")
    await club.slash(user, "new", channel)
    await club.ask(user, "hello", channel)
    return club.model.calls[-1].prompt


async def ask_aside(club, user, channel, text):
    about = await club.say(club.admin, "news", channel, mention=False)
    await club.submit(await club.message_command(user, "Ask Parlour", about), {"question": text})
    await club.idle()


async def panel(club, user, channel=None):
    return (await club.slash(user, "memory", channel)).message


async def open_note(club, user, text):
    shown = await panel(club, user)
    await club.choose(user, shown, text)
    await club.idle()
    return shown


async def add_note(club, user, text, channel=None, *, everywhere=False):
    form = await club.press(user, await panel(club, user, channel), "Add a note")
    added = await club.submit(form, {"note": text, "everywhere": everywhere})
    await club.idle()
    return added


async def hide(club, channel, hidden=True):
    """Only the admin and Ann can still view it."""
    await club.permit(channel, club.discord.bot, view_channel=True)
    await club.permit(channel, club.ann, view_channel=True)
    await club.permit(channel, channel.guild.everyone, view_channel=not hidden)
    await club.idle()
