"""Keeps what an admin typed into a form that was refused, since Discord closes a form whatever comes of it."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from cachetools import TTLCache

from parlour.discord.cogs.admin import inputs
from parlour.discord.cogs.admin.inputs import Label
from parlour.discord.cogs.admin.panels import PRIMARY, open_session
from parlour.discord.ui.actions import Cog, Interaction, action, button, submitted
from parlour.discord.ui.responder import Responder, explain
from parlour.errors import ParlourError
from parlour.i18n import _
from parlour.messages import File

KEPT_DRAFTS = 500
KEPT_SECONDS = 3600
LONG_TEXT = 200  # a longer text is also handed back as a file, which outlasts a restart


@dataclass(frozen=True, slots=True)
class Draft:
    """A refused form, filled in as it was sent."""

    title: str
    custom_id: str
    fields: Sequence[Label]


_DRAFTS: TTLCache[tuple[int, int], Draft] = TTLCache(KEPT_DRAFTS, KEPT_SECONDS)  # by admin and interaction


@asynccontextmanager
async def kept_if_refused(
    interaction: Interaction, title: str, fields: Callable[[], Sequence[Label]]
) -> AsyncIterator[None]:
    """Answers a refusal with its cause, and with a button that opens `fields` as a form again."""
    try:
        yield
    except ParlourError as error:
        custom_id = str(dict(interaction.data or {})["custom_id"])
        _DRAFTS[interaction.user.id, interaction.id] = Draft(title, custom_id, fields())
        lines = [explain(error)]
        if inputs.uploaded(interaction):
            lines.append(_("Attach the file again."))
        again = button(_("Back to the form"), "a.again", interaction.id, style=PRIMARY)
        await Responder.of(interaction).say("\n".join(lines), again, files=_long_texts(interaction))


def _long_texts(interaction: Interaction) -> list[File]:
    return [
        File(f"{name}.txt", "text/plain", text.strip().encode(errors="replace"))
        for name, text in submitted(interaction).items()
        if isinstance(text, str) and len(text) > LONG_TEXT
    ]


class Drafts(Cog):
    """Opens a refused form again."""

    @action("a.again")
    async def reopen(self, interaction: Interaction, refused_id: int) -> None:
        await open_session(interaction)
        responder = Responder.of(interaction)
        if draft := _DRAFTS.get((interaction.user.id, refused_id)):
            await responder.ask(draft.title, draft.custom_id, *draft.fields)
        else:
            await responder.say(_("I no longer have what you typed. Open the form again from its panel."))
