"""A server with the forum `help`, whose desk answers from a shop's handbook. Sam is on its staff."""

import pytest

from tests.bot.conftest import Club, bot_database_url  # noqa: F401
from tests.rig.model_server import Reply

HANDBOOK = {"handbook/shop.md": "# Refunds\nRefunds take ten days.\n# Delivery\nDelivery takes two days.\n"}
SUPPORT = {"retrieval": True, "documents": "handbook", "documentsUrl": "https://shop.example/docs"}


class Shop(Club):
    """Its desk's agent is `poet`, which is not the default."""

    def __init__(self):
        super().__init__()
        self.sam = self.user("sam")
        self.staff = self.role(self.server, "Support", self.sam)
        self.staff.mentionable = True
        self.forum = self.channel(self.server, "help", forum=True)
        self.billing = self.tag(self.forum, "Billing")
        self.solved = self.tag(self.forum, "✅ SOLVED", moderated=True)
        self.role(self.server, "Bots", self.discord.bot, manage_threads=True)

    async def start_bot(self, **config):
        await self.open(HANDBOOK, models={"poet": SUPPORT}, **config)
        agent = self.bot.app.config.agents["poet"]
        await self.bot.app.runtime.libraries.sync_folder(agent.library, agent.documents)
        return self

    async def run(self, user, command, **options):
        interaction = await self.slash(user, command, self.general, **options)
        await self.idle()
        return interaction

    async def open_desk(self, channel=None, **options):
        options = {"channel": channel or self.forum, "agent": "poet", "staff": self.staff} | options
        return await self.run(self.admin, "helpdesk open", **{key: value for key, value in options.items() if value})

    async def new_post(self, title="Refunds", text="How long do they take?", user=None, forum=None, **options):
        """The post's thread, once the bot has dealt with it."""
        first = await self.post(user or self.ann, forum or self.forum, title, text, mention=False, **options)
        await self.idle()
        return first.channel

    async def write(self, user, text, thread):
        """The answer to a message with no mention, if there is one."""
        return await self.ask(user, text, thread, mention=False)

    def threads_of(self, channel):
        return [each for each in self.server.channels if each.parent is channel]

    def said_in(self, thread):
        return [each for each in thread.messages.values() if each.author is self.discord.bot and not each.ephemeral]

    async def push(self, user, thread, label):
        """Presses the button on the first message of the bot's that has it."""
        return await self.click(user, next(each for each in self.said_in(thread) if label in each.buttons), label)

    def hand_over(self, reason):
        def script(call):
            if call.turns[-1][0] == "tool":
                return Reply(["I do not know."])
            return Reply([], tool_calls=[("hand_over", {"reason": reason})])

        self.model.script = script


@pytest.fixture
async def unopened(bot_database_url):  # noqa: F811
    """Whatever a test does, the bot must break none of Discord's rules, and ping only the staff."""
    async with Shop() as shop:
        shop.database_url = bot_database_url
        yield shop
        await shop.shut()
        assert not shop.discord.violations
        assert set(shop.discord.pings) <= {shop.staff.mention}


@pytest.fixture
async def shop(unopened):
    await unopened.start_bot()
    await unopened.open_desk()
    return unopened
