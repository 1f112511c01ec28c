"""What the admins' panels have in common."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import discord

from parlour.admin.session import AdminSession
from parlour.config import Agent
from parlour.discord.callers import caller_of_interaction
from parlour.discord.markdown import split
from parlour.discord.ui.actions import MAX_OPTIONS, Interaction, option, pager
from parlour.discord.ui.responder import Item, Responder
from parlour.i18n import _
from parlour.messages import File

T = TypeVar("T")

COLOUR = discord.Colour.blurple()
PRIMARY = discord.ButtonStyle.primary
DANGER = discord.ButtonStyle.danger
LINES = 15  # of a list on one page, which then fits an embed and a phone
ABRIDGED_LINES = 5


async def open_session(interaction: Interaction) -> AdminSession:
    """Raises RefusedError for anyone except an admin of a server that the bot is in and serves."""

    def channel_ids() -> list[int]:
        guild = interaction.guild
        if not guild:
            return []
        return [channel.id for channel in (*guild.channels, *guild.threads)]

    return await AdminSession.open(
        interaction.client.app.admin, caller_of_interaction(interaction), channel_ids=channel_ids
    )


class Panel:
    """An embed with rows of buttons and menus."""

    def __init__(self, title: str, *lines: str) -> None:
        self.embed = discord.Embed(title=title, description="\n".join(lines).strip() or None, colour=COLOUR)
        self._rows: list[list[Item]] = []
        self._files: list[File] = []

    def thumbnail(self, png: bytes) -> None:
        self._files = [File("avatar.png", "image/png", png)]
        self.embed.set_thumbnail(url="attachment://avatar.png")

    def field(self, name: str, value: str, *, inline: bool = False) -> None:
        """One with no value is left out."""
        if value:
            self.embed.add_field(name=name, value=value, inline=inline)

    def row(self, *items: Item | None) -> None:
        if present := [item for item in items if item]:
            for item in present:
                item.row = len(self._rows)
            self._rows.append(present)

    def paging(self, page: "ListPage[Any]", *target: Any) -> list[discord.ui.Button[Any]]:
        """Says which page this is, and returns the buttons that turn it."""
        if page.count > 1:
            self.embed.set_footer(text=_("Page {page} of {pages}", page=page.number + 1, pages=page.count))
        return pager(page.number, page.number + 1 < page.count, *target)

    async def show(self, interaction: Interaction, *news: str) -> None:
        text = "".join(split("\n".join(news))[:1])
        items = [item for row in self._rows for item in row]
        await Responder.of(interaction).replace(text, *items, embed=self.embed, files=self._files)


@dataclass(frozen=True)
class ListPage(Generic[T]):
    """One page of a long list."""

    items: Sequence[T]
    number: int
    count: int


def page_of(items: Sequence[T], number: int, size: int = MAX_OPTIONS) -> ListPage[T]:
    """The nearest page that exists: the list may have shrunk since its button was made."""
    count = max(1, math.ceil(len(items) / size))
    number = max(0, min(number, count - 1))
    return ListPage(items[number * size :][:size], number, count)


def several(select: discord.ui.Select[Any] | None, *, at_least: int = 1) -> discord.ui.Select[Any] | None:
    """Lets more than one option of a menu be chosen."""
    if select:
        select.min_values = at_least
        select.max_values = len(select.options)
    return select


def agent_options(session: AdminSession, agents: Iterable[Agent]) -> list[discord.SelectOption]:
    return [option(agent.id, session.reference(agent), agent.description) for agent in agents]


def sorted_agents(session: AdminSession) -> list[Agent]:
    """The server's own first."""
    return sorted(session.agents.values(), key=lambda agent: (not agent.guild_id, agent.id.casefold()))


def abridged(parts: Sequence[str], separator: str = ", ", length: int = 400) -> str:
    """As many as fit, then how many more there are."""
    shown: list[str] = []
    used = 0
    for part in parts:
        if shown and (used + len(part) > length or (separator == "\n" and len(shown) == ABRIDGED_LINES)):
            return separator.join([*shown, _("and {count} more", count=len(parts) - len(shown))])
        shown.append(part)
        used += len(part) + len(separator)
    return separator.join(shown)
