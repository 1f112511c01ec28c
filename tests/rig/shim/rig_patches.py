"""The attributes of discord.py to replace, in the bot's process or the test's own."""

import functools

import discord.gateway
import discord.http
import discord.state
import yarl


def patches(origin: str, quick_options: dict[str, float]) -> list[tuple[object, str, object]]:
    addresses = [
        (discord.http.Route, "BASE", f"http://{origin}/api/v10"),
        (discord.gateway.DiscordWebSocket, "DEFAULT_GATEWAY", yarl.URL(f"ws://{origin}/gateway")),
    ]
    if not quick_options:
        return addresses

    async def identify_at_once(*_: object, **__: object) -> None:
        """discord.py would wait 5 s before each identify but the first."""

    state = discord.state.ConnectionState
    return [
        *addresses,
        (state, "__init__", functools.partialmethod(state.__init__, **quick_options)),
        (discord.Client, "before_identify_hook", identify_at_once),
    ]
