"""The audience rule: text reaches an answer only if everyone who will see that answer could have seen the text."""

from dataclasses import dataclass

from parlour.policy.caller import Caller


@dataclass(frozen=True, slots=True)
class Provenance:
    """Where a text was written."""

    guild_id: int | None
    channel_id: int | None
    """None if no channel showed it, as with an ephemeral turn or an imported conversation."""
    is_askers_own: bool = False
    """Whether it is one of the asker's notes or conversations, which they can always read."""
    is_for_everywhere: bool = False
    """Whether its owner chose "use everywhere"."""


async def may_reach(text: Provenance, asker: Caller, *, is_private: bool) -> bool:
    """Whether the text may go into an answer to the asker. `is_private` says that only they will see the answer.

    Ask again for every request, since permissions change.
    """
    is_fit = is_private or text.is_for_everywhere or await _was_posted_openly(text, asker)
    return is_fit and (text.is_askers_own or await _asker_may_read(text, asker))


async def _was_posted_openly(text: Provenance, asker: Caller) -> bool:
    if text.channel_id == asker.channel_id:
        return True
    if not (text.channel_id and text.guild_id and text.guild_id == asker.guild_id and asker.sight):
        return False
    return await asker.sight.is_open(text.guild_id, text.channel_id)


async def _asker_may_read(text: Provenance, asker: Caller) -> bool:
    if not text.guild_id:
        return text.channel_id == asker.channel_id and not asker.guild_id
    if not (text.channel_id and asker.sight):
        return False
    return await asker.sight.may_read(text.guild_id, text.channel_id)
