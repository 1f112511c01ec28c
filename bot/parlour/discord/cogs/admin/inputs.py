"""The fields of the admins' forms, and what was typed, picked or uploaded in them."""

import re
import zlib
from collections.abc import Sequence
from typing import Any

import discord

from parlour.admin.lists import Kind, Target
from parlour.conversations.question import Upload
from parlour.discord import internals
from parlour.discord.markdown import clip
from parlour.discord.reading import read_attachment
from parlour.discord.ui.actions import Interaction
from parlour.errors import InputError
from parlour.i18n import _
from parlour.messages import Json

Label = discord.ui.Label[discord.ui.Modal]

NUMBER_LENGTH = 20
LINE_LENGTH = 200  # a longer text gets a field of several lines
WHOLE_NUMBER = re.compile(r"\d+|\d{1,3}([,.'\s])\d{3}(\1\d{3})*")
KINDS = {"channels": Kind.CHANNEL, "roles": Kind.ROLE, "users": Kind.MEMBER}


def labelled(title: str, component: discord.ui.Item[Any], hint: str = "") -> Label:
    return Label(text=clip(title, 45), component=component, description=clip(hint, 100) or None)


def text_input(name: str, value: str, length: int, *, required: bool = False) -> discord.ui.TextInput[Any]:
    style = discord.TextStyle.short
    if length > LINE_LENGTH:
        style = discord.TextStyle.long
    return discord.ui.TextInput(
        custom_id=name, default=value or None, max_length=length, required=required, style=style
    )


def whole_number(text: str) -> int:
    """It may have any country's separator for thousands."""
    if not WHOLE_NUMBER.fullmatch(text.strip()):
        raise InputError(_("Type a whole number, such as 500."))
    return int(re.sub(r"\D", "", text))


def fingerprint(text: str) -> str:
    """Stands for a text that is too long for a component's id."""
    return f"{zlib.crc32(text.strip().encode(errors='replace')):08x}"


def _resolved(interaction: Interaction) -> Json:
    data: Json = dict(interaction.data or {})
    return dict(data.get("resolved") or {})


def uploaded(interaction: Interaction) -> list[Upload]:
    payloads = _resolved(interaction).get("attachments", {}).values()
    return [read_attachment(internals.attachment_from(interaction.client, payload)) for payload in payloads]


def picked(interaction: Interaction, ids: Sequence[str]) -> list[Target]:
    """The channels, roles and members that the ids from a menu stand for."""
    resolved = _resolved(interaction)
    return [Target(kind, int(key)) for key in ids for group, kind in KINDS.items() if key in resolved.get(group, ())]
