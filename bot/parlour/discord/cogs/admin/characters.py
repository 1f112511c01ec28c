"""The form that gives an agent its name, picture and greeting."""

from functools import partial
from typing import Any

import discord

from parlour.admin import agents
from parlour.admin.session import AdminSession
from parlour.characters.pictures import MAX_PICTURE_BYTES
from parlour.config.agents import MAX_FORM_TEXT
from parlour.config.display_names import MAX_DISPLAY_NAME
from parlour.discord.cogs.admin import agent_forms, inputs
from parlour.discord.cogs.admin.agent_panels import show_agent
from parlour.discord.cogs.admin.drafts import kept_if_refused
from parlour.discord.cogs.admin.inputs import Label
from parlour.discord.cogs.admin.panels import open_session
from parlour.discord.ui.actions import Cog, Interaction, action, custom_id, submitted
from parlour.discord.ui.responder import Responder
from parlour.documents.limits import check_size
from parlour.errors import InputError
from parlour.i18n import _
from parlour.messages import Json

MAX_ADDRESS = 2000


class Characters(Cog):
    """Makes a server's agent a character."""

    @action("a.character")
    async def open_form(self, interaction: Interaction, reference: str) -> None:
        session = await open_session(interaction)
        agent = session.own(session.find(reference)).agent
        shown = {"display_name": agent.display_name or "", "greeting": agent.greeting}
        target = custom_id("a.characterized", agent_forms.fingerprints(shown), reference)
        await Responder.of(interaction).ask(agent.id, target, *_fields(shown, has_picture=bool(agent.avatar)))

    @action("a.characterized")
    async def save(self, interaction: Interaction, opened_with: str, reference: str) -> None:
        """Saves only the fields that this admin changed, so that another admin's changes to the others stay."""
        session = await open_session(interaction)
        answers = submitted(interaction)
        async with kept_if_refused(interaction, _("Character"), partial(_fields, answers, "no_picture" in answers)):
            agent = session.find(reference)
            typed = {name: (answers.get(name) or "").strip() for name in ("display_name", "greeting")}
            changes: Json = {name: typed[name] for name in agent_forms.changed_since(opened_with, typed)}
            if changes.get("display_name") == "":
                changes["display_name"] = None
            session.own(agent).definition.changed(**changes)  # a refused name need not wait for the picture
            changes |= await _picture_change(interaction, session, answers)
            await show_agent(interaction, session, await agents.edit(session, agent, **changes), _("Saved."))


def _fields(shown: Json, has_picture: bool) -> list[Label]:
    def text(name: str, length: int) -> discord.ui.TextInput[Any]:
        return inputs.text_input(name, shown.get(name) or "", length)

    upload = discord.ui.FileUpload[Any](custom_id="picture", required=False)
    fields = [
        inputs.labelled(_("Display name"), text("display_name", MAX_DISPLAY_NAME), _("The name that it posts under")),
        inputs.labelled(_("Avatar"), upload, _("The picture that it posts under")),
        inputs.labelled(_("Or a picture's address"), text("avatar", MAX_ADDRESS), _("I keep a copy of the picture")),
        inputs.labelled(_("Greeting"), text("greeting", MAX_FORM_TEXT), _("Members see it after /agent and /new")),
    ]
    if has_picture:
        fields.append(inputs.labelled(_("Delete its picture"), discord.ui.Checkbox(custom_id="no_picture")))
    return fields


async def _picture_change(interaction: Interaction, session: AdminSession, answers: Json) -> Json:
    pictures = session.parts.pictures
    await session.confirm()
    try:
        if uploads := inputs.uploaded(interaction):
            check_size(uploads[0].size, MAX_PICTURE_BYTES)
            return {"avatar": await pictures.keep(session.guild_id, await uploads[0].read())}
        if address := (answers.get("avatar") or "").strip():
            return {"avatar": await pictures.keep_from(session.guild_id, address)}
    except InputError as error:
        raise InputError(f"{_('Avatar')}: {error}") from None
    return {"avatar": None} if answers.get("no_picture") else {}
