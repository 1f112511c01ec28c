"""After a kill: finishes showing the answers that were stored, and marks the others as interrupted."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import discord

from parlour import i18n
from parlour.config import Agent
from parlour.conversations.turns.recovery import DeadTurn
from parlour.discord.answers import render, speakers
from parlour.discord.answers.desk_buttons import desk_buttons_for
from parlour.discord.answers.outlets import ChannelOutlet, Outlet
from parlour.discord.answers.posts import Posts
from parlour.discord.answers.render import Part, has_button
from parlour.discord.answers.saved_receipts import saved_receipts
from parlour.discord.authorship import answered_event, character_webhook, is_own
from parlour.discord.client import Client
from parlour.discord.faults import FAULTS
from parlour.discord.markdown import close_spoiler
from parlour.discord.ui.responder import plain
from parlour.i18n import _
from parlour.messages import Origin
from parlour.storage.messages import Stored
from parlour.tools.context import Receipt

SEARCHED_MESSAGES = 100
ENDING_CHARACTERS = 200


async def repair(client: Client, dead: DeadTurn) -> None:
    home = dead.past.conversation.home
    if home:
        i18n.locale.set(dead.locale)
        await _repair_in_channel(client, dead, ChannelOutlet(client, home, dead.past.question.event_id))
    if not client.app.running.get(dead.id):  # or it is already being retried
        await client.app.recovery.close(dead)


async def repair_pressed(client: Client, dead: DeadTurn, outlet: Outlet, pressed: discord.Message) -> None:
    """For an answer that only its Stop button can reach. The parts before that button's message stay as they are."""
    receipts = await saved_receipts(client, dead)
    if answer := dead.past.answer:
        whole = _whole(dead, receipts, answer, _heading(dead, await _agent(client, dead), outlet), outlet)
        parts_before = sum(post_id < pressed.id for post_id in dead.past.posts)
        wanted = whole[min(parts_before, len(whole) - 1) :]
    else:
        wanted = _interrupted(dead, receipts, render.written_in(pressed))
    await _show(client, dead, outlet, [pressed.id], wanted)


async def _repair_in_channel(client: Client, dead: DeadTurn, outlet: ChannelOutlet) -> None:
    if dead.past.question.origin is not Origin.MESSAGE:
        outlet.start_over()
    shown = await _on_screen(client, dead, outlet.channel)
    senders = await client.app.post_log.senders(dead.past.posts)
    for post_id, post in shown.items():
        senders[post_id] = character_webhook(post, client)
        client.app.post_log.add(dead.id, post_id, webhook_id=senders[post_id])
    post_ids = sorted(senders)
    agent = await _agent(client, dead)

    async def show(over: list[int], parts: Callable[[str, Outlet], list[Part]]) -> None:
        async def through(chosen: Outlet) -> None:
            earlier = {post_id: senders[post_id] for post_id in over}
            can_edit = speakers.can_write_over(chosen, earlier)
            await _show(client, dead, chosen, over if can_edit else [], parts(_heading(dead, agent, chosen), chosen))
            if not can_edit:
                await speakers.delete_posts(client, chosen.channel_id, earlier)

        await speakers.speak(client, agent, outlet, through)

    streaming = [post_id for post_id, post in shown.items() if has_button(post, "stop", dead.id)]
    answer = dead.past.answer
    receipts = await saved_receipts(client, dead)
    if dead.is_dropped:
        if streaming:
            parts = _interrupted(dead, receipts, render.written_in(shown[streaming[0]]))
            await show(streaming, lambda _heading, _outlet: [replace(part, controls=()) for part in parts])
    elif not answer:
        # Whatever follows the part that was being written is left from the answer that this one was replacing.
        rest = [post_id for post_id in post_ids if post_id >= min(streaming or post_ids[-1:])]
        text = render.written_in(shown[rest[0]]) if rest and rest[0] in shown else ""
        await show(rest, lambda heading, _outlet: _interrupted(dead, receipts, text or heading))
    elif streaming or not any(_concludes(post, dead.id, answer) for post in shown.values()):
        await show(post_ids, partial(_whole, dead, receipts, answer))


async def _on_screen(client: Client, dead: DeadTurn, channel: discord.PartialMessageable) -> dict[int, discord.Message]:
    """The answer's messages, including any that was sent an instant before the kill and never recorded."""
    shown = {}
    event_id = None if dead.past.posts else dead.past.question.event_id
    with suppress(*FAULTS):
        async for message in channel.history(limit=SEARCHED_MESSAGES):
            has_controls = has_button(message, "stop", dead.id) or has_button(message, "retry", dead.id)
            is_reply = event_id and answered_event(message) == event_id
            if is_own(message, client) and (has_controls or is_reply or message.id in dead.past.posts):
                shown[message.id] = message
    for post_id in set(dead.past.posts) - shown.keys():
        with suppress(*FAULTS):
            shown[post_id] = await channel.fetch_message(post_id)
    return shown


async def _show(client: Client, dead: DeadTurn, outlet: Outlet, post_ids: list[int], wanted: list[Part]) -> None:
    *earlier, last = wanted
    controls = await desk_buttons_for(client, dead.past.conversation) + last.controls
    wanted = [*earlier, replace(last, controls=controls)]
    await Posts(client.pacer, outlet, client.app.post_log, dead.id, post_ids).finish(wanted)


async def _agent(client: Client, dead: DeadTurn) -> Agent | None:
    agents = await client.app.servers.agents(dead.past.conversation.guild_id)
    return agents.get(dead.agent_id)


def _heading(dead: DeadTurn, agent: Agent | None, outlet: Outlet) -> str:
    conversation = dead.past.conversation
    question = dead.past.question
    asker = speakers.asker_of(question.author, conversation.guild_id, outlet.channel_id, question.event_id)
    byline = speakers.byline(agent, outlet, is_guest=dead.guest not in (None, conversation.agent), asker=asker)
    return "".join(f"{line}\n" for line in (byline, render.heading_of(conversation, question)) if line)


def _whole(dead: DeadTurn, receipts: list[Receipt], answer: Stored, heading: str, outlet: Outlet) -> list[Part]:
    foot = [render.small(receipt.text) for receipt in receipts]
    if answer.created_at < dead.began_at:
        foot.append(render.small(_("Interrupted by a restart. This is the earlier answer.")))
    controls = render.after_answer(dead.id, is_cut=dead.past.is_cut) + render.undo_buttons(receipts)
    text = render.continued(dead.continues, answer.text)
    if dead.past.is_cut:
        text = close_spoiler(text)
    return render.finished(heading, text, foot, controls, (), outlet.file_bytes)


def _interrupted(dead: DeadTurn, receipts: list[Receipt], shown: str) -> list[Part]:
    foot = [render.small(receipt.text) for receipt in receipts]
    foot.append(render.small(_("Interrupted by a restart.")))
    if dead.lost_files:
        foot.append(render.small(_("Please send {files} again.", files=plain(", ".join(dead.lost_files)))))
    text = shown.removesuffix("\n".join(foot))
    is_still_cut = dead.past.is_cut and not text.strip()
    controls = render.after_answer(dead.id, is_cut=is_still_cut) + render.undo_buttons(receipts)
    return render.finished("", text, foot, controls, (), 0)


def _concludes(message: discord.Message, question_id: int, answer: Stored) -> bool:
    """Whether it shows the answer's end. Then it is best left alone, with its files and sources."""
    return has_button(message, "retry", question_id) and answer.text.strip()[-ENDING_CHARACTERS:] in message.content
