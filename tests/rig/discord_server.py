"""Discord's gateway and REST API on loopback: the table of routes, and those about the application."""

import io
from functools import partial

from aiohttp import web

from .gateway import MESSAGE_CONTENT_INTENT
from .message_routes import ChannelRoutes, InteractionRoutes
from .network import API, DROP, Network, Request, Route, ok
from .rules import Refused, Unavailable
from .search_routes import SearchRoutes
from .state import MESSAGE_CONTENT_FLAG
from .webhook_routes import WebhookRoutes
from .world import Guild, Json, User, snowflake

__all__ = ["DROP", "MESSAGE_CONTENT_FLAG", "MESSAGE_CONTENT_INTENT", "DiscordServer", "Refused", "ok"]


class DiscordServer(Network):
    def app(self) -> web.Application:
        app = web.Application(client_max_size=256 << 20)
        app.router.add_get("/gateway", self.gateway.serve)
        app.router.add_get("/cdn/{upload}/{name}", self._download)
        for methods, path, handler in self._routes():
            for method in methods.split():
                app.router.add_route(method, API + path, partial(self.carry, handler))
        app.router.add_route("*", "/api/{rest:.*}", self._unknown)
        return app

    def _routes(self) -> list[tuple[str, str, Route]]:
        channels, interactions = ChannelRoutes(self), InteractionRoutes(self)
        webhooks = WebhookRoutes(self)
        searches = SearchRoutes(self)
        return [
            ("GET", "/users/@me", self._me),
            ("GET", "/users/{user}", self._user),
            ("GET", "/guilds/{guild}", self._guild),
            ("GET", "/oauth2/applications/@me", self._application),
            ("GET", "/applications/@me", self._application),
            ("GET", "/gateway/bot", self._gateway_bot),
            ("GET PUT", "/applications/{app}/commands", self._commands),
            ("GET", "/guilds/{guild}/members/{user}", self._member),
            ("GET", "/guilds/{guild}/messages/search", searches.search),
            ("GET", "/channels/{channel}/thread-members/{user}", searches.thread_member),
            ("POST", "/users/@me/channels", self._open_dm),
            ("GET", "/channels/{channel}", channels.channel),
            ("PATCH", "/channels/{channel}", channels.edit_channel),
            ("POST", "/channels/{channel}/typing", channels.typing),
            ("PUT DELETE", "/channels/{channel}/thread-members/{user}", channels.thread_member),
            ("PUT DELETE", "/channels/{channel}/messages/{message}/reactions/{emoji}/@me", channels.react),
            ("POST", "/channels/{channel}/threads", channels.open_thread),
            ("POST", "/channels/{channel}/messages/{message}/threads", channels.open_thread),
            ("GET", "/channels/{channel}/messages", channels.history),
            ("POST", "/channels/{channel}/messages", channels.send),
            ("GET PATCH DELETE", "/channels/{channel}/messages/{message}", channels.message),
            ("POST", "/interactions/{id}/{token}/callback", interactions.callback),
            ("POST", "/webhooks/{app}/{token}", webhooks.execute),
            ("GET", "/webhooks/{app}", webhooks.by_id),
            ("PATCH DELETE", "/webhooks/{app}/{token}", webhooks.change),
            ("GET POST", "/channels/{channel}/webhooks", webhooks.in_channel),
            ("GET PATCH DELETE", "/webhooks/{app}/{token}/messages/{message}", webhooks.post),
        ]

    async def _unknown(self, request: web.Request) -> web.Response:
        self.violations.append(f"route that the rig lacks: {request.method} {request.path}")
        return ok({"code": 0, "message": "404: Not Found"}, 404)

    async def _download(self, request: web.Request) -> web.Response:
        data = self.uploads.get(request.match_info["upload"])
        if data is None or request.query.get("hm") != self.signature:
            return web.Response(status=404, text="This content is no longer available.")
        return web.Response(body=io.BytesIO(data))  # in pieces, so that a large one does not stall the rig

    def _user_with(self, id_: str | int) -> User:
        if int(id_) not in self.users:
            raise Unavailable(404, 10013, "Unknown User")
        return self.users[int(id_)]

    def _guild_of(self, request: Request) -> Guild:
        for guild in self.guilds:
            if guild.id == int(request.match["guild"]) and guild.joined:
                return guild
        raise Unavailable(404, 10004, "Unknown Guild")

    async def _me(self, _: Request) -> Json:
        return self.bot.payload()

    async def _user(self, request: Request) -> Json:
        return self._user_with(request.match["user"]).payload()

    async def _guild(self, request: Request) -> Json:
        return self._guild_of(request).payload(self.bot)

    async def _member(self, request: Request) -> Json:
        guild, user = self._guild_of(request), self.users.get(int(request.match["user"]))
        if user is None or user in guild.outsiders:
            raise Unavailable(404, 10007, "Unknown Member")
        return guild.member(user)

    async def _open_dm(self, request: Request) -> Json:
        return self.dm(self._user_with(request.body["recipient_id"])).payload()

    async def _application(self, _: Request) -> Json:
        data = {"id": str(self.bot.id), "name": self.bot.name, "description": "", "icon": None, "bot_public": True,
                "bot_require_code_grant": False, "owner": self.owner.payload(), "verify_key": "",
                "flags": self.flags}  # fmt: skip
        if not self.team:
            return data
        stand_in = User("team", id=self.bot.id + 1)  # Discord names an owner whom nobody can write to
        members = [{"user": user.payload(), "membership_state": 2, "role": "admin"} for user in self.team]
        team = {"id": str(stand_in.id), "name": "team", "icon": None, "owner_user_id": str(self.team[0].id)}
        return data | {"owner": stand_in.payload(), "team": team | {"members": members}}

    async def _gateway_bot(self, _: Request) -> Json:
        gateway = self.gateway
        return {"url": gateway.url, "shards": gateway.shards, "session_start_limit": gateway.session_start_limit}

    async def _commands(self, request: Request) -> list[Json]:
        if request.method == "PUT":
            extra = {"application_id": str(self.bot.id), "version": "1", "description": ""}
            self.commands = [extra | command | {"id": str(snowflake())} for command in request.body]
        return self.commands
