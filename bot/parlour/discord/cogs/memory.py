"""/memory, and the Undo under an answer that saved a note."""

from contextlib import suppress

import discord
from discord import app_commands

from parlour.discord.answers.undoing import receipt_lines, show_undone
from parlour.discord.cogs.admin.inputs import labelled, text_input
from parlour.discord.markdown import clip, split
from parlour.discord.ui.actions import (
    MAX_OPTIONS,
    Cog,
    Interaction,
    action,
    button,
    chosen,
    custom_id,
    menu,
    option,
    pager,
    submitted,
)
from parlour.discord.ui.listing import page_of
from parlour.discord.ui.responder import Responder, plain
from parlour.errors import NotFoundError, RefusedError
from parlour.i18n import N_, _
from parlour.memory.note_tools import UNDO_ACTION
from parlour.memory.notebook import MAX_INSTRUCTION_CHARACTERS, MAX_NOTE_CHARACTERS, MAX_NOTES, Notebook
from parlour.policy import time_zones
from parlour.storage.memory.member_notes import Note, Source
from parlour.storage.memory.memory_settings import Settings

PAGE_SIZE = 5
LISTED_CHARACTERS = 140


class Memory(Cog):
    """Shows members what agents are told about them, and lets them change it."""

    def _notebook(self, interaction: Interaction) -> Notebook:
        return Notebook(self.app.database, interaction.user.id)

    async def _admit(self, interaction: Interaction) -> None:
        """Anyone may read and delete what is theirs. Only those whom the bot serves may add to it."""
        await self.app.manager.agents(self.open(interaction)[0])

    def _overwrite_old_text(self) -> None:
        self.app.tasks.start(self.app.overwriter.run())

    @app_commands.command(description=N_("Your instructions, time zone and notes"))
    @app_commands.describe(
        instructions=N_("How agents should answer you, wherever you talk to them"),
        timezone=N_("Your time zone, such as Europe/Berlin"),
    )
    async def memory(
        self,
        interaction: Interaction,
        instructions: app_commands.Range[str, 1, MAX_INSTRUCTION_CHARACTERS] | None = None,
        timezone: str | None = None,
    ) -> None:
        notebook = self._notebook(interaction)
        if instructions or timezone:
            await self._admit(interaction)
        if instructions:
            await notebook.set_instructions(instructions)
            self._overwrite_old_text()
        if timezone:
            await notebook.set_time_zone(timezone)
        await self.show(interaction)

    @memory.autocomplete("timezone")
    async def suggest_zones(self, interaction: Interaction, typed: str) -> list[app_commands.Choice[str]]:
        return [app_commands.Choice(name=name, value=name) for name in await time_zones.suggest(typed, MAX_OPTIONS)]

    @action("memory")
    async def show(self, interaction: Interaction, page: int = 0) -> None:
        responder = Responder.of(interaction)
        settings, notes = await self._notebook(interaction).read()
        pages = -(-len(notes) // PAGE_SIZE)
        page = max(0, min(page, pages - 1))
        shown = notes[::-1][page * PAGE_SIZE : (page + 1) * PAGE_SIZE]
        lines = [await self._state(interaction, settings), "", *_settings_lines(settings), ""]
        lines.append("**" + _("Notes ({count} of {limit})", count=len(notes), limit=MAX_NOTES) + "**")
        lines += [f"• {clip(plain(note.text), LISTED_CHARACTERS)}\n{_details(note)}" for note in shown]
        if not notes:
            lines.append(_("Ask an agent to remember something, or add a note here."))
        await responder.replace(
            split("\n".join(lines) + page_of(page, pages))[0],
            menu(_("Edit or delete a note"), [option(note.text, note.id) for note in shown], "memory-pick"),
            button(_("Add a note"), "memory-new", disabled=len(notes) >= MAX_NOTES),
            button(_("Instructions and time zone"), "memory-settings"),
            button(_("Switch on") if settings.is_off else _("Switch off"), "memory-switch", int(settings.is_off)),
            *pager(page, page + 1 < pages, "memory"),
        )

    async def _state(self, interaction: Interaction, settings: Settings) -> str:
        if settings.is_off:
            return _("**Memory is off.** Agents get none of your instructions, notes or earlier conversations.")
        state = _("**Memory is on.** It is never used in a shared thread.")
        with suppress(RefusedError, NotFoundError):
            agent, _others = await self.app.manager.agents(self.open(interaction)[0])
            if not agent.memory:
                state += " " + _("{agent}, who answers you here, does not use it.", agent=plain(agent.id))
        return state

    @action("memory-switch")
    async def switch(self, interaction: Interaction, on: int) -> None:
        await self._notebook(interaction).switch(on=bool(on))
        await self.show(interaction)

    @action("memory-settings")
    async def ask_for_settings(self, interaction: Interaction) -> None:
        settings, _notes = await self._notebook(interaction).read()
        instructions = text_input("instructions", settings.instructions, MAX_INSTRUCTION_CHARACTERS)
        zone = text_input("timezone", settings.time_zone, time_zones.MAX_TYPED_CHARACTERS)
        await Responder.of(interaction).ask(
            _("Instructions and time zone"),
            "memory-set",
            labelled(_("Instructions"), instructions, _("They apply in public channels too, so write nothing secret")),
            labelled(_("Time zone"), zone, _("Your time zone, such as Europe/Berlin")),
        )

    @action("memory-set")
    async def save_settings(self, interaction: Interaction) -> None:
        answers = submitted(interaction)
        notebook = self._notebook(interaction)
        if any(answers.values()):
            await self._admit(interaction)
        await notebook.set_instructions(answers.get("instructions") or "")  # first, so a wrong zone loses no text
        self._overwrite_old_text()
        await notebook.set_time_zone(answers.get("timezone") or "")
        await self.show(interaction)

    @action("memory-new")
    async def ask_for_note(self, interaction: Interaction) -> None:
        await Responder.of(interaction).ask(_("Add a note"), "memory-add", *_note_fields("", everywhere=False))

    @action("memory-add")
    async def add(self, interaction: Interaction) -> None:
        await self._admit(interaction)
        answers = submitted(interaction)
        source = Source(interaction.guild_id, interaction.channel_id)
        await self._notebook(interaction).add(answers["note"], source, everywhere=bool(answers.get("everywhere")))
        await self.show(interaction)

    @action("memory-pick")
    async def pick(self, interaction: Interaction) -> None:
        await self._show_note(interaction, int(chosen(interaction)[0]))

    async def _show_note(self, interaction: Interaction, note_id: int) -> None:
        note = await self._notebook(interaction).note(note_id)
        label = _("Stop using everywhere") if note.is_for_everywhere else _("Use everywhere")
        await Responder.of(interaction).replace(
            f"{plain(note.text)}\n{_details(note)}\n\n{_reach(note)}",
            button(_("Edit"), "memory-edit", note.id),
            button(label, "memory-everywhere", note.id, int(not note.is_for_everywhere)),
            button(_("Delete"), "memory-delete", note.id, style=discord.ButtonStyle.danger),
            button(_("Back"), "memory", 0),
        )

    @action("memory-edit")
    async def ask_for_edit(self, interaction: Interaction, note_id: int) -> None:
        note = await self._notebook(interaction).note(note_id)
        fields = _note_fields(note.text, everywhere=note.is_for_everywhere)
        await Responder.of(interaction).ask(_("Edit a note"), custom_id("memory-save", note_id), *fields)

    @action("memory-save")
    async def edit(self, interaction: Interaction, note_id: int) -> None:
        answers = submitted(interaction)
        await self._notebook(interaction).edit(note_id, answers["note"], everywhere=bool(answers.get("everywhere")))
        self._overwrite_old_text()
        await self._show_note(interaction, note_id)

    @action("memory-everywhere")
    async def use_everywhere(self, interaction: Interaction, note_id: int, everywhere: int) -> None:
        await self._notebook(interaction).edit(note_id, everywhere=bool(everywhere))
        await self._show_note(interaction, note_id)

    @action("memory-delete")
    async def delete(self, interaction: Interaction, note_id: int) -> None:
        await self._notebook(interaction).delete(note_id)
        self._overwrite_old_text()
        await self.show(interaction)

    @action(UNDO_ACTION)
    async def undo(self, interaction: Interaction, owner_id: int, note_id: int) -> None:
        if interaction.user.id != owner_id:
            raise RefusedError(_("Only the person who asked can do that."))
        notebook = self._notebook(interaction)
        note = await notebook.note(note_id)
        await notebook.delete(note_id)
        self._overwrite_old_text()
        assert interaction.message
        receipts = [number for number, line in receipt_lines(interaction.message).items() if line.endswith(note.text)]
        pressed = custom_id(UNDO_ACTION, owner_id, note_id)
        await show_undone(interaction, pressed, max(receipts, default=None), _("Note deleted."))


def _note_fields(text: str, *, everywhere: bool) -> list[discord.ui.Label[discord.ui.Modal]]:
    checkbox = discord.ui.Checkbox[discord.ui.Modal](custom_id="everywhere", default=everywhere)
    return [
        labelled(_("Note"), text_input("note", text, MAX_NOTE_CHARACTERS, required=True)),
        labelled(_("Use everywhere"), checkbox, _("Otherwise what you type here is used only in private answers")),
    ]


def _settings_lines(settings: Settings) -> list[str]:
    instructions = clip(plain(settings.instructions), 300) or _("None")
    zone = plain(settings.time_zone) or _("None, so UTC is used")
    return [f"**{_('Instructions')}**: {instructions}", f"**{_('Time zone')}**: {zone}"]


def _details(note: Note) -> str:
    source = note.source
    if source.guild_id:
        made = _("made in {channel}", channel=f"<#{source.channel_id}>")
    elif source.channel_id:
        made = _("made in a DM")
    else:
        made = _("made outside Discord")
    parts = [made, f"<t:{int(note.changed_at)}:d>"]
    if note.is_for_everywhere:
        parts.append(_("used everywhere"))
    elif not (source.guild_id and source.was_posted):
        parts.append(_("private"))
    return "-# " + " · ".join(parts)


def _reach(note: Note) -> str:
    if note.is_for_everywhere:
        return _("It is used everywhere, so others may see it in an answer.")
    if note.source.guild_id and note.source.was_posted:
        return _(
            "It is used in that channel and in answers that only you see. "
            "While everyone can view that channel, it is used in the rest of the server too."
        )
    if note.source.was_posted:
        return _("It is used in that DM, and in answers that only you see.")
    return _("It is used in answers that only you see.")
