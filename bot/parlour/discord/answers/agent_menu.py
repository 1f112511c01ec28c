"""The menu that the button Another agent opens. Only the asker sees it, since others may not have those agents."""

from collections.abc import Sequence

from parlour.config import Agent
from parlour.discord.ui.actions import MAX_OPTIONS, menu, option
from parlour.discord.ui.responder import Item
from parlour.errors import NotFoundError
from parlour.i18n import _

PAGE_SIZE = MAX_OPTIONS - 1  # the last option turns the page
PAGE = "page:"
AGENT = "agent:"


def page_of(agents: Sequence[Agent], page: int, question_id: int, press_id: int) -> Item | None:
    if not agents:
        raise NotFoundError(_("No other agent is available to you here."))
    if page * PAGE_SIZE >= len(agents):
        page = 0
    shown = agents[page * PAGE_SIZE :][:PAGE_SIZE]
    options = [option(agent.shown_name, AGENT + agent.id, agent.description) for agent in shown]
    if len(agents) > PAGE_SIZE:
        options.append(option(_("More agents…"), f"{PAGE}{page + 1}"))
    return menu(_("Who should answer this instead?"), options, "other", question_id, press_id)


def choice(value: str) -> str | int:
    """An agent's id, or the number of a page."""
    if value.startswith(PAGE):
        return int(value.removeprefix(PAGE))
    return value.removeprefix(AGENT)
