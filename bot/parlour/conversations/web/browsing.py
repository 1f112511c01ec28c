"""Gives a turn the web: the pages that its question links to, `read_page` and `web_search`."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from parlour.config import Agent, Config
from parlour.conversations.attachments.file_budget import window_tokens
from parlour.conversations.attachments.intake import INLINE_SHARE
from parlour.conversations.turns.request import Contribution, Feature, TurnRequest
from parlour.conversations.web.linked import ABOUT_PAGES, MAX_LINKS, pages_in, too_many_links
from parlour.documents import Reading, read_excerpt, skim_file
from parlour.documents.excerpts import PASSAGE_BYTES, Excerpt, fair_shares
from parlour.documents.limits import MAX_IMAGES
from parlour.errors import InputError, SetupError
from parlour.i18n import _
from parlour.link_ends import shorter_links
from parlour.links import fragments_in
from parlour.messages import BYTES_PER_TOKEN, File, Message, Origin, paragraphs
from parlour.providers import Providers
from parlour.tools import Tool, ToolContext
from parlour.web import Fetcher
from parlour.web.pages import fetch_file
from parlour.web.results import links_in_context
from parlour.web.search import SearchEngine
from parlour.web.visit import Visit

PART_TOKENS = 4000
PART_SHARE = 0.25  # of the window
PASSAGES_SHARE = 0.3  # of a long page's room, for the passages that fit the question


class Browsing(Feature):
    """Serves agents with `links` or `webSearch`."""

    def __init__(self, config: Config, providers: Providers) -> None:
        self._config = config
        self._providers = providers
        self._fetcher = Fetcher(config.file.web.allow_hosts)
        self._engine = SearchEngine(config)

    def validate(self, agent: Agent) -> None:
        if not self._needs_engine(agent):
            return
        if not self._engine.is_configured:
            raise SetupError(
                f'{self._config.path}: models.{agent.id}.webSearch: "{agent.provider}" has no search of its own here. '
                'Add "web": {"searchUrl": "<your SearXNG>"} or "web": {"searchEngine": "brave"}, or remove the setting.'
            )
        self._engine.require_key()

    async def prepare(self, request: TurnRequest, ctx: ToolContext) -> Contribution | None:
        agent = request.agent
        if not request.history:
            return None
        history = request.history
        notices: list[str] = []
        # On Discord, a question's pages were read with its attachments.
        if agent.links and request.origin in (Origin.PROGRAM, Origin.SCHEDULE) and (links := _unread_links(request)):
            question, left_out = await self._with_pages(history[-1], links, agent)
            request.recorder.revise_question(question)
            history = [*history[:-1], question]
            notices += [_("Left out: {reason}", reason=reason) for reason in left_out]
        for asked in _newest_questions(history):
            for title, address in pages_in(asked):
                ctx.has_web_content = True
                ctx.list_page(title, address)
        if self._needs_engine(agent) and not self._engine.is_configured:
            notices.append(_("I cannot search the web, because the operator has not set up a search engine."))
        return Contribution(tools=self._tools(replace(request, history=history)), notices=notices, history=history)

    def _needs_engine(self, agent: Agent) -> bool:
        return agent.web_search and not self._providers.has_hosted_tools(agent)

    def _tools(self, request: TurnRequest) -> list[Tool]:
        agent = request.agent
        if self._providers.takes_script(agent):
            return []
        part_tokens = max(1, min(PART_TOKENS, int(agent.conversation_max_tokens * PART_SHARE)))
        visit = Visit(self._fetcher, self._engine, request.history, request.meter, part_tokens)
        if self._needs_engine(agent) and self._engine.is_configured:
            return [visit.search_tool, visit.read_tool]
        return [visit.read_tool] if agent.links else []

    async def _with_pages(self, question: Message, links: dict[str, str], agent: Agent) -> tuple[Message, list[str]]:
        """The question with its pages, and what was left out."""
        room = int(await window_tokens(self._providers, agent) * INLINE_SHARE)
        results = await asyncio.gather(*(self._read(link, links[link], room) for link in list(links)[:MAX_LINKS]))
        pages = [result for result in results if not isinstance(result, str)]
        left_out = [result for result in results if isinstance(result, str)] + too_many_links(list(links))
        shares = fair_shares([excerpt.file_tokens for _file, excerpt, _reading in pages], room)
        texts = []
        images = list(question.images)
        for (file, excerpt, reading), tokens in zip(pages, shares, strict=True):
            reasons = reading.left_out
            images += reading.images
            if not excerpt.file_tokens:
                texts.append(f"[Attached as an image: {file.name}]")
            if excerpt.file_tokens > tokens:
                texts.append(await _start_and_passages(file, excerpt, tokens, question.text))
                reasons.append(_("It is too long to read whole. I read its start, and what fits the question."))
            elif excerpt.file_tokens:
                texts.append(excerpt.framed(file.name))
            left_out += [f"{file.name}: {reason}" for reason in reasons]
        if len(images) > MAX_IMAGES:
            left_out.append(_("I look at no more than {count} images at once.", count=MAX_IMAGES))
        notes = [f"[Left out: {reason}]" for reason in left_out]
        context = paragraphs(question.context, ABOUT_PAGES if pages else "", *texts, *notes)
        changed = replace(question, context=context, images=tuple(images[:MAX_IMAGES]), tokens=0)
        changed.from_web |= bool(pages)
        return changed, left_out

    async def _read(self, link: str, fragment: str, tokens: int) -> tuple[File, Excerpt, Reading] | str:
        """The page, or why it cannot be read."""
        try:
            file = await fetch_file(self._fetcher, link, fragment)
            return file, *await read_excerpt(file, tokens, draw=True, fragment=file.fragment)
        except InputError as error:
            return f"{link}: {error}"


def _newest_questions(history: Sequence[Message]) -> list[Message]:
    """Messages that were sent in a row are answered together."""
    return list(takewhile(lambda message: message.role == "user", reversed(history)))[::-1]


def _unread_links(request: TurnRequest) -> dict[str, str]:
    """With their fragments. A link that has been read, or has failed, is named in a question's context."""
    asked = _newest_questions(request.history)
    links = fragments_in("\n".join(question.text for question in asked))
    named = {link for question in asked for link in links_in_context(question)} if links else set()
    return {link: fragment for link, fragment in links.items() if named.isdisjoint([link, *shorter_links(link)])}


async def _start_and_passages(file: File, excerpt: Excerpt, tokens: int, question: str) -> str:
    passage_tokens = int(tokens * PASSAGES_SHARE)
    start = excerpt.shortened(tokens - passage_tokens)
    found = await skim_file(file, question.replace(file.name, ""), passage_tokens * BYTES_PER_TOKEN // PASSAGE_BYTES)
    passages = [f"[Further on in it]\n{page.text}" for page in found if page.text.strip() not in start.shown]
    return paragraphs(start.framed(file.name), *passages, "[If you can call tools, read_page gives any part of it.]")
