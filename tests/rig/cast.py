"""Makes people and places, and changes them while the bot runs."""

from .discord_server import DiscordServer
from .messages import Message
from .permissions import BITS, bits
from .world import Channel, Guild, Role, Tag, User, snowflake


class Cast:
    discord: DiscordServer

    # These send no event: make servers, channels and roles before the bot starts or joins, or announce() them.

    def user(self, name: str, admin: bool = False, bot: bool = False, locale: str = "en-US") -> User:
        user = User(name, bot=bot, admin=admin, locale=locale)
        return self.discord.users.setdefault(user.id, user)

    def guild(self, name: str, owner: User | None = None, *, joined: bool = True, shard: int | None = None) -> Guild:
        id_ = snowflake()
        if shard is not None:
            id_ += (shard - (id_ >> 22)) % self.discord.gateway.shards << 22
        guild, bot = Guild(name, owner or self.discord.owner, id=id_, joined=joined), self.discord.bot
        guild.add_role(Role(bot.name, members={bot}, managed_by=bot))
        self.discord.guilds.append(guild)
        return guild

    def channel(self, guild: Guild, name: str, staff_only: bool = False, *, forum: bool = False,
                system: bool = False) -> Channel:  # fmt: skip
        channel = self.discord.add(Channel(name, guild, staff_only=staff_only, forum=forum))
        if system:
            guild.system_channel = channel
        return channel

    def tag(self, forum: Channel, name: str, moderated: bool = False) -> Tag:
        forum.tags.append(Tag(name, moderated))
        return forum.tags[-1]

    def group_dm(self, *users: User) -> Channel:
        return self.discord.add(Channel("group", owner_id=users[0].id, members=set(users)))

    def role(self, guild: Guild, name: str, *members: User, **permissions: bool) -> Role:
        granted = bits(*(permission for permission, is_granted in permissions.items() if is_granted))
        return guild.add_role(Role(name, granted, set(members)))

    # These tell the bot

    async def announce(self, new: Channel | Role) -> None:
        if isinstance(new, Channel):
            await self.discord.announce_channel("CREATE", new)
            return
        guild = next(guild for guild in self.discord.guilds if new.id in guild.roles)
        await self.discord.dispatch("GUILD_ROLE_CREATE", {"guild_id": str(guild.id), "role": new.payload()})

    async def add_bot(self, guild: Guild) -> None:
        guild.joined = True
        await self.discord.dispatch("GUILD_CREATE", guild.payload(self.discord.bot))

    async def remove_bot(self, guild: Guild) -> None:
        guild.joined = False
        await self.discord.dispatch("GUILD_DELETE", {"id": str(guild.id)})

    async def permit(self, channel: Channel, target: User | Role | None = None, **permissions: bool) -> None:
        """Allows or denies something in a channel, by default to the bot."""
        channel, target = channel.parent or channel, target or self.discord.bot
        allowed, denied = channel.overwrites.get(target, (0, 0))
        for name, is_allowed in permissions.items():
            bit = BITS[name]
            allowed, denied = (allowed | bit, denied & ~bit) if is_allowed else (allowed & ~bit, denied | bit)
        channel.overwrites[target] = (allowed, denied)
        await self.discord.announce_channel("UPDATE", channel)

    async def thread(self, user: User, where: Channel | Message, name: str, private: bool = False) -> Channel:
        parent, id_ = (where.channel, where.id) if isinstance(where, Message) else (where, None)
        return await self.discord.open_thread(parent, name, user, private, id_)

    async def archive(self, thread: Channel, locked: bool = False) -> None:
        thread.archived, thread.locked = True, locked
        await self.discord.announce_channel("UPDATE", thread)

    async def delete(self, target: Message | Channel) -> None:
        if isinstance(target, Message):
            await self.discord.delete(target)
            return
        for channel in [target, *(c for c in target.guild.channels if c.parent is target)]:
            del self.discord.channels[channel.id]
            target.guild.channels.remove(channel)
            for message in list(channel.messages.values()):
                self.discord.forget(message)
        await self.discord.announce_channel("DELETE", target)
