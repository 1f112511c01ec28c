"""Finds the source numbers that a conversation has already used. They are read from its text, which never changes."""

from collections.abc import Sequence

from parlour.messages import Message
from parlour.tools.sources import EarlierSources, Source, numbers_in
from parlour.web.results import sources_in, web_results


def earlier_sources(history: Sequence[Message]) -> EarlierSources:
    """Passages go with one question only, so their numbers are free again."""
    results = web_results(history)
    shown = [source for result, tool_name in results.items() for source in sources_in(result, tool_name)]
    taken = {source.numbers[0] for source in shown}
    for message in history:
        if message.role == "tool" and message.text not in results:
            taken |= numbers_in(message.text)
    return EarlierSources(_unambiguous(shown), taken)


def _unambiguous(shown: Sequence[Source]) -> list[Source]:
    """Conversations from earlier releases may give one number to several pages. No link is better than a wrong one."""
    by_number: dict[int, list[Source]] = {}
    for source in shown:
        by_number.setdefault(source.numbers[0], []).append(source)
    return [first for first, *others in by_number.values() if all(other.url == first.url for other in others)]
