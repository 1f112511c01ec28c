"""Changes an answer once a button under it has taken back what a tool did."""

import discord

from parlour.discord.answers.render import small
from parlour.discord.markdown import split
from parlour.discord.ui.actions import Interaction
from parlour.discord.ui.responder import Responder, view


def receipt_lines(answer: discord.Message) -> dict[int, str]:
    """The answer's small lines, by their numbers."""
    lines = answer.content.split("\n")
    return {number: line.removeprefix("-# ") for number, line in enumerate(lines) if line.startswith("-# ")}


async def show_undone(interaction: Interaction, pressed: str, line_number: int | None, news: str) -> None:
    """The news takes the place of the receipt in that line, and the button with the id `pressed` goes."""
    answer = interaction.message
    assert answer
    lines = answer.content.split("\n")
    if line_number is not None:
        lines[line_number] = small(news)
    items = discord.ui.View.from_message(answer).children
    others = [item for item in items if getattr(item, "custom_id", None) != pressed]
    await Responder.of(interaction).edit(content=split("\n".join(lines))[0], view=view(*others))
