"""What the tests of the surroundings have in common."""

import time

from tests.rig.messages import Message
from tests.rig.model_server import Reply
from tests.rig.world import DISCORD_EPOCH_MS

TOOLS = {"tools": ["recent_messages", "search_server_messages"]}


def request(club):
    """All that the model was last sent."""
    return club.model.calls[-1].prompt


def link(message):
    channel = message.channel
    return f"https://discord.com/channels/{channel.guild.id if channel.guild else '@me'}/{channel.id}/{message.id}"


async def chat(club, user, text, channel=None, **options):
    """A message that is not meant for the bot."""
    message = await club.say(user, text, channel or club.general, mention=False, **options)
    await club.idle()
    return message


def earlier(club, user, text, channel, seconds_ago=60.0, **fields):
    """A message that the gateway never sent. Add them oldest first."""
    message = Message(channel, user, {"content": text}, **fields)
    message.id = (int((time.time() - seconds_ago) * 1000) - DISCORD_EPOCH_MS) << 22 | message.id % (1 << 22)
    return club.discord.store(message)


def calls_tool(club, name, **arguments):
    call = Reply([], tool_calls=[(name, arguments)])
    club.model.script = lambda sent: Reply(["See [1]."]) if sent.turns[-1][0] == "tool" else call


async def tool_result(club, user, channel, name, **arguments):
    calls_tool(club, name, **arguments)
    club.answer = await club.ask(user, "Go on, teapot", channel)
    return club.model.calls[-1].turns[-1][1]


async def opt_out(club, user):
    shown = await club.slash(user, "privacy", club.general)
    await club.click(user, shown.message, "Keep my messages out")
    return shown.message
