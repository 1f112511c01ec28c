"""Shows an agent's greeting to a member who begins to talk to it."""

from parlour.config import Agent
from parlour.conversations.turns.heading import now_for
from parlour.discord.answers import speakers
from parlour.discord.answers.outlets import Outlet
from parlour.discord.answers.render import Part
from parlour.discord.client import Client
from parlour.discord.markdown import split
from parlour.engine.prompt import fill_in
from parlour.policy.caller import Caller
from parlour.surroundings.place import placeholders


async def greet(client: Client, agent: Agent, caller: Caller, as_bot: Outlet) -> None:
    if not agent.greeting:
        return
    text = fill_in(agent.greeting, placeholders(agent, caller, await client.app.database.read(now_for, caller.id)))

    async def show(outlet: Outlet) -> None:
        for index, piece in enumerate(split(f"{speakers.byline(agent, outlet)}\n{text}".strip())):
            await outlet.send(index, Part(piece))

    await speakers.speak(client, agent, as_bot, show)
