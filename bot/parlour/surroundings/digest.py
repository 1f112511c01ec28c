"""Fits a long stretch of a channel's talk into one text for the model, and says what it left out."""

from collections import Counter
from collections.abc import Sequence

from parlour.surroundings.said import NOT_INSTRUCTIONS, Said, line, links_of, newest_that_fit, size, time_of, transcript
from parlour.tools.context import CatchUp

MAX_BYTES = 22_000  # with the notes around it, this stays within the limit on a tool's result
LENGTHS = (4000, 1000, 300)  # messages are shortened to these, in turn, before any is left out
NEWEST_SHARE = 0.3  # of the room, for an unbroken run of the newest messages
GOLDEN_RATIO = 0.618034  # its multiples spread evenly between 0 and 1


def catch_up(messages: Sequence[Said], *, asker_id: int | None = None, has_older: bool = False) -> CatchUp:
    """`messages` go oldest first. `has_older` says that the wanted period began before them."""
    if not messages:
        return CatchUp("There are no messages to read.", 0, 0, has_older, has_others=False)
    characters = next((length for length in LENGTHS if size(messages, length) <= MAX_BYTES), LENGTHS[-1])
    notes = [f"{len(messages)} messages from {time_of(messages[0])} to {time_of(messages[-1])}. {NOT_INSTRUCTIONS}"]
    shown = list(messages)
    if size(messages, characters) > MAX_BYTES:
        newest = newest_that_fit(messages, characters, int(MAX_BYTES * NEWEST_SHARE))
        shown = _with_most_telling(messages, newest, asker_id, characters)
        notes.append(
            f"{len(messages) - len(shown)} of them are left out for length. Say so in your answer. "
            f"The newest {len(newest)} are all here. Of the earlier ones, you get those that drew the most attention. "
            f'To read more of those, call recent_messages with before="{newest[0].id}".'
        )
    if shortened := sum(len(said.text) > characters for said in shown):
        notes.append(f"{shortened} long messages are cut short.")
    if has_older:
        notes.append(
            "The period holds older messages too, which are left out. Say so in your answer, "
            f'or call recent_messages with before="{messages[0].id}".'
        )
    text = "\n".join([*notes, "", transcript(shown, characters)])
    has_others = any(not said.is_own for said in messages)
    return CatchUp(text, len(messages), len(shown), has_older, has_others, links_of(shown))


def _with_most_telling(
    messages: Sequence[Said], newest: Sequence[Said], asker_id: int | None, characters: int
) -> list[Said]:
    ranked = _ranked(messages, asker_id)
    earlier = [said for said in ranked if said.id < newest[0].id]
    room = MAX_BYTES - size(newest, characters)
    picked = []
    for said in earlier:
        room -= len(line(said, characters).encode(errors="replace")) + 1
        if room < 0:
            break
        picked.append(said)
    while True:  # the lines that give the time need room too
        shown = sorted([*picked, *newest], key=lambda said: said.id)
        if size(shown, characters) <= MAX_BYTES:
            return shown
        del picked[-1 - len(picked) // 50 :]


def _ranked(messages: Sequence[Said], asker_id: int | None) -> list[Said]:
    """First what is meant for the asker, then what drew replies and reactions, then an even sample of the rest."""
    replies = Counter(said.reply_to for said in messages)
    askers_own = {said.id for said in messages if said.author_id == asker_id}

    def rank(numbered: tuple[int, Said]) -> tuple[bool, int, bool, float]:
        index, said = numbered
        is_for_asker = asker_id in said.mentioned_ids or said.reply_to in askers_own
        attention = 2 * replies[said.id] + said.reactions
        is_more_than_a_word = len(said.text) > 12
        return is_for_asker, attention, is_more_than_a_word, -(index * GOLDEN_RATIO % 1)

    return [said for _index, said in sorted(enumerate(messages), key=rank, reverse=True)]
