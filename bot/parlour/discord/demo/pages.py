"""Opens a page for each channel and member that the visitor picks."""

import asyncio
import textwrap

from simcord.actors import MemberActor
from simcord.backend.access import can_access_channel
from simcord.builders import ChannelHandle, GuildHandle
from simcord.enums import ChannelType

from parlour.discord.demo.live import LiveEnv
from parlour.discord.demo.page import Page
from parlour.messages import Json

DM = "dm"
UPDATE_SECONDS = 0.1
TITLE_LENGTH = 60
MAX_POST_LENGTH = 2000


class Pages:
    """The open pages. simcord binds a page to one channel, so each has an address of its own."""

    def __init__(self, env: LiveEnv, guild: GuildHandle, members: dict[MemberActor, str]) -> None:
        """`members` has the label of each member in the page's menu."""
        self._env = env
        self._guild = guild
        self._labels = members
        self._members = {str(member.id): member for member in members}
        self._open: dict[tuple[int, int], Page] = {}
        self._opening = asyncio.Lock()

    async def open(self, member: MemberActor, channel: ChannelHandle) -> Page:
        key = (member.id, channel.id)
        async with self._opening:
            if key not in self._open:
                viewer = member if channel.guild else member.user
                self._open[key] = await Page(self._env, channel, viewer, self._navigate).__aenter__()
        return self._open[key]

    async def close(self) -> None:
        for page in self._open.values():
            await page.close()

    async def follow(self) -> None:
        """Shows every change, and empties simcord's records of them, which would grow without end."""
        backend = self._env.backend
        while True:
            await asyncio.sleep(UPDATE_SECONDS)
            if backend.transcript:
                backend.transcript.clear()
                backend.http_requests.clear()
                for page in self._open.values():
                    page.update()

    async def _navigate(self, page: Page, request: Json) -> Json:
        """Gives the address of another page or of a new forum post. An empty request gets the bar's menus."""
        member = self._members[str(page.viewers[0].id)]
        if "post" in request:
            channel = self._post(member, page, str(request["post"])[:MAX_POST_LENGTH])
        elif "channel" in request:
            member = self._members.get(str(request.get("member")), member)
            channels = self._channels(member)
            channel = channels.get(str(request["channel"])) or next(iter(channels.values()))
        else:
            return self._menus(member, page.channel)
        return {"url": (await self.open(member, channel)).url}

    def _menus(self, member: MemberActor, current: ChannelHandle) -> Json:
        channels = self._channels(member)
        return {
            "channels": [[key, _label(channel)] for key, channel in channels.items()],
            "channel": str(current.id) if current.guild else DM,
            "members": [[key, self._labels[each]] for key, each in self._members.items()],
            "member": str(member.id),
            "isForum": self._env.backend.get_channel(current.id).type == ChannelType.FORUM,
        }

    def _channels(self, member: MemberActor) -> dict[str, ChannelHandle]:
        """What the member can see: each channel with its threads, and then their DM."""
        found = {}
        for parent in self._guild.channels.values():
            for channel in (parent, *parent.threads):
                if can_access_channel(self._env, channel.id, member, history=True):
                    found[str(channel.id)] = channel
        return found | {DM: member.user.dm_channel}

    def _post(self, member: MemberActor, forum: Page, text: str) -> ChannelHandle:
        backend = self._env.backend
        title = textwrap.shorten(text, TITLE_LENGTH, placeholder="…")
        thread = backend.create_thread(forum.channel.id, title, member.id)
        first = backend.prepare_message(thread.id, member.id, forum.with_mention(text))
        first.id = thread.id  # as on Discord
        backend.commit_message(first)
        return ChannelHandle(self._env, self._guild, thread)


def _label(channel: ChannelHandle) -> str:
    if not channel.guild:
        return "Direct messages"
    return f"↳ {channel.name}" if channel.is_thread else f"# {channel.name}"
