"""The browser page: simcord's preview, changed to take input as Discord does."""

import functools
import re
from collections.abc import Awaitable, Callable, Mapping
from importlib.resources import files
from typing import Any

from aiohttp import web
from simcord.backend.errors import OptionError
from simcord.builders import ChannelHandle
from simcord.enums import ChannelType
from simcord.preview import Preview
from simcord.preview._server import PreviewServer

from parlour.discord.demo.live import LiveEnv
from parlour.discord.demo.typed_commands import COMMAND, TypingError, read_command
from parlour.messages import Json

WIDTH = 960
HEIGHT = 720
TITLE = "Parlour demo"
ADDITIONS = {
    "/app.js": files(__package__).joinpath("page.js").read_text(encoding="utf-8"),
    "/preview.css": files(__package__).joinpath("page.css").read_text(encoding="utf-8"),
}

Navigate = Callable[["Page", Json], Awaitable[Json]]


class Page(Preview):
    """One channel in the browser, as one member sees it."""

    def __init__(self, env: LiveEnv, channel: ChannelHandle, viewer: Any, navigate: Navigate) -> None:
        """`navigate` answers the requests of the bar at the top of the page."""
        super().__init__(
            env,
            channel,
            (viewer,),
            layout="channel",
            display="responsive",
            width=WIDTH,
            height=HEIGHT,
            locale="en-US",
            timezone="UTC",
            presentation_time=None,
            assets=None,
            port=0,
        )
        self._server = _Server(self, navigate)

    async def __aenter__(self) -> "Page":
        self.env._preview = None  # simcord allows one at a time, so it is told only of the one in use
        await super().__aenter__()
        return self

    def update(self) -> None:
        self._advance_presentation_time()
        if len(self._pages) > 1:  # the first is simcord's own, which no browser shows
            self._publish_message_pages(reason="refresh")

    def with_mention(self, text: str) -> str:
        """The page cannot pick a mention, so the bot's is put in. In a forum, only where its name was typed."""
        bot = self.env.backend.bot_user
        mention = f"<@{bot.id}>"
        text = re.sub(rf"@{bot.name}\b", mention, text, flags=re.IGNORECASE)
        if mention in text or not self.channel.guild or self._is_in_forum():
            return text
        return f"{mention} {text}"

    def _is_in_forum(self) -> bool:
        channel = self.env.backend.get_channel(self.channel.id)
        if channel.is_thread and channel.parent_id:
            channel = self.env.backend.get_channel(channel.parent_id)
        return bool(channel.type == ChannelType.FORUM)

    def _initial_target(self, viewer: Any, channel_id: int) -> None:
        """With no message in focus, the page follows the newest."""

    async def _action(self, context_id: str | None, body: Mapping[str, Any]) -> dict[str, Any]:
        self.env._preview = self
        tab = self._get_page(context_id)
        # While an answer streams the browser is always an edit behind, which simcord would take for a stale page.
        action = {**body, "published_revision": tab.revision}
        text = str(action.get("content", "")).strip()
        if action.get("kind") == "send_message" and COMMAND.match(text):
            try:
                action |= read_command(text, tab.command_catalog["entries"], self._ids_by_name())
                self._check_options(tab, action)
            except TypingError as error:
                ids = {"request_id": action.get("request_id"), "sequence": action.get("sequence")}
                return self._reject(tab, "validation-failed", **ids) | {"notice": str(error)}
        elif action.get("kind") in ("send_message", "edit_message") and text:
            action["content"] = self.with_mention(text)
        return await super()._action(context_id, action)

    def _check_options(self, tab: Any, action: Json) -> None:
        """simcord checks them again when the command runs, but then it does not say what is wrong."""
        try:
            self._prepare_action(tab, "run_command", action)
        except OptionError as error:
            if error.code == "option-entity":
                raise TypingError(f"This command cannot take that {error.option}.") from None
            raise TypingError(str(error)) from None

    def _ids_by_name(self) -> dict[str, int]:
        guild = self.channel.guild
        if not guild:
            return {}
        members = map(self.env.backend.get_user, guild.member_ids())
        named: list[Any] = [*members, *guild.roles.values(), *guild.channels.values()]
        return {str(each.name).lower().lstrip("@"): each.id for each in named}


class _Server(PreviewServer):
    """Serves simcord's files with Parlour's additions."""

    def __init__(self, page: Page, navigate: Navigate) -> None:
        super().__init__(page)
        self._navigate = functools.partial(navigate, page)

    async def _static(self, request: web.Request) -> Any:
        response = await super()._static(request)
        if request.path == "/":
            response.text = response.text.replace("SimCord Preview", TITLE)
        elif request.path in ADDITIONS:
            response.text += ADDITIONS[request.path]
        return response

    async def _pages(self, request: web.Request) -> Any:
        """simcord takes no new routes, so the bar's requests share this one."""
        if "navigate" not in request.query:
            return await super()._pages(request)
        if not self._authorized(request):
            raise web.HTTPUnauthorized()
        return web.json_response(await self._navigate(await request.json()))
