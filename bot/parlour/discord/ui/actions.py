"""Buttons, menus and forms. All their state is in their ids, so they work after a restart and cost no memory."""

import inspect
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, TypeVar

import discord
from discord.ext import commands

from parlour.app.app import App
from parlour.discord.callers import caller_of_interaction
from parlour.discord.client import Client
from parlour.discord.markdown import clip
from parlour.discord.ui.responder import Responder
from parlour.i18n import _
from parlour.messages import Json
from parlour.policy.caller import Caller

Interaction = discord.Interaction[Client]
Handler = TypeVar("Handler", bound=Callable[..., Awaitable[None]])

MAX_OPTIONS = 25
MAX_LABEL_LENGTH = 80


def action(name: str) -> Callable[[Handler], Handler]:
    """Marks a cog's method as the handler of the ids `name:argument:…`. Arguments annotated `int` arrive as such."""

    def mark(handler: Handler) -> Handler:
        vars(handler)["action"] = name
        return handler

    return mark


def custom_id(name: str, *arguments: object) -> str:
    """Only the last argument may hold a colon."""
    return ":".join(map(str, (name, *arguments)))


def button(
    label: str, *target: Any, style: discord.ButtonStyle = discord.ButtonStyle.secondary, disabled: bool = False
) -> discord.ui.Button[Any]:
    return discord.ui.Button(
        label=clip(label, MAX_LABEL_LENGTH), custom_id=custom_id(*target), style=style, disabled=disabled
    )


def option(label: str, value: object, description: str = "", *, default: bool = False) -> discord.SelectOption:
    return discord.SelectOption(
        label=clip(label, 100), value=str(value), description=clip(description, 100) or None, default=default
    )


def menu(placeholder: str, options: Sequence[discord.SelectOption], *target: Any) -> discord.ui.Select[Any] | None:
    if not options:
        return None
    return discord.ui.Select(placeholder=placeholder, options=list(options), custom_id=custom_id(*target))


def pager(page: int, has_next: bool, name: str, *arguments: object) -> list[discord.ui.Button[Any]]:
    """Buttons for the action `name`, whose first argument is a page's number."""
    if not (page or has_next):
        return []
    return [
        button(_("Previous"), name, page - 1, *arguments, disabled=not page),
        button(_("Next"), name, page + 1, *arguments, disabled=not has_next),
    ]


def chosen(interaction: Interaction) -> list[str]:
    """What was picked in a menu."""
    data: Json = dict(interaction.data or {})
    return list(data.get("values", ()))


def submitted(interaction: Interaction) -> Json:
    """A form's answers by their ids: text from inputs, and lists from menus and uploads."""

    def fields(component: Json) -> Iterator[tuple[str, Any]]:
        for child in component.get("components") or filter(None, [component.get("component")]):
            if "custom_id" in child:
                yield child["custom_id"], child.get("values", child.get("value"))
            yield from fields(child)

    return dict(fields(dict(interaction.data or {})))


class Cog(commands.Cog):
    """`interaction_check`, where a cog has one, guards its actions as well as its commands."""

    def __init__(self, bot: Client) -> None:
        self.bot = bot

    @property
    def app(self) -> App:
        return self.bot.app

    async def cog_load(self) -> None:
        for name, method in inspect.getmembers(type(self), lambda member: hasattr(member, "action")):
            assert method.action not in self.bot.actions, f"two handlers for {method.action}"
            self.bot.actions[method.action] = Action(self, getattr(self, name)).run

    def open(self, interaction: Interaction) -> tuple[Caller, Responder]:
        return caller_of_interaction(interaction), Responder.of(interaction)


class Action:
    """Calls a handler with the arguments that a component's id holds."""

    def __init__(self, cog: Cog, handler: Callable[..., Awaitable[None]]) -> None:
        self.cog = cog
        self._handler = handler
        self._types = [parameter.annotation for parameter in inspect.signature(handler).parameters.values()][1:]

    async def run(self, interaction: Interaction, arguments: str) -> None:
        if await discord.utils.maybe_coroutine(self.cog.interaction_check, interaction):
            values = zip(self._types, arguments.split(":", len(self._types) - 1), strict=False)
            await self._handler(interaction, *(int(value) if kind is int else value for kind, value in values))
