"""Agents and prompts as files, character cards, and copies of agents."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import orjson
from pydantic import Field

from parlour.admin import agents, documents, sites
from parlour.admin.session import AdminSession
from parlour.admin.sites import MAX_SITES
from parlour.characters.card_files import PNG_SIGNATURE
from parlour.characters.cards import Character, read_character
from parlour.characters.pictures import MAX_PICTURE_BYTES, as_data_address
from parlour.config import Agent, Strict, parse
from parlour.conversations.question import Upload
from parlour.documents import Page
from parlour.documents.limits import in_process
from parlour.errors import InputError, RefusedError, SetupError
from parlour.i18n import _
from parlour.links import MAX_LINK_LENGTH
from parlour.messages import File, Json
from parlour.policy.agent_definition import Definition, quoted
from parlour.policy.servers import Audience
from parlour.retrieval.citing import LOREBOOK
from parlour.retrieval.indexing import MEMBERS_CAPACITY
from parlour.text import decode_text
from parlour.web.sitemaps import MAX_PAGES

MAX_FILE_BYTES = 10 << 20
MAX_PROMPT_BYTES = 1 << 20
MAX_REASON = 300
MAX_ROLES = 500
MAX_PATH = 4096
MAX_DOCUMENTS = MEMBERS_CAPACITY.documents + MAX_SITES * MAX_PAGES

Texts = dict[str, list[Page]]
Sites = dict[str, list[str]]
"""The names of each site's documents, by the site's address."""
KeepPicture = Callable[[], Awaitable[str | None]]
"""Stores a new agent's picture, if it has one, and returns its key."""


class PageInFile(Strict):
    """One page of a document in an exported file."""

    page: int | None = Field(None, ge=1, le=1_000_000)
    text: str
    file: str = Field("", max_length=MAX_PATH)
    """Its path inside an archive."""


class SiteInFile(Strict):
    """A docs site in an exported file."""

    address: str = Field(max_length=MAX_LINK_LENGTH)
    """With its percent escapes, so it may be far longer than what the admin typed."""
    pages: list[str] = Field([], max_length=MAX_DOCUMENTS)
    """Those of the file's documents that were read from it."""


class AgentFile(Definition):
    """What /agents export writes."""

    avatar: str | None = None
    """The picture itself, as a `data:` address, or its web address."""
    hidden: bool = False
    roles: frozenset[int] = Field(frozenset(), max_length=MAX_ROLES)
    documents: dict[str, list[PageInFile]] = Field({}, max_length=MAX_DOCUMENTS)
    sites: list[SiteInFile] = Field([], max_length=MAX_SITES)


@dataclass(frozen=True, slots=True)
class NewAgent:
    """An agent that was copied or imported."""

    agent: Agent
    left_out: list[str]
    """Why some of its settings were not taken over."""
    documents: documents.Additions
    lacks_roles: bool = False
    """Whether it is hidden because this server has none of the roles that it was kept for."""


async def read_prompt(upload: Upload) -> str:
    try:
        _check_size(upload, MAX_PROMPT_BYTES)
        return "\n\n".join(page.text for page in await documents.pages_of(upload))
    except InputError as error:
        raise InputError(f"{quoted(upload.name)}: {error}") from None


async def copy(session: AdminSession, agent: Agent, name: str | None = None) -> NewAgent:
    """The copy is offered to the same members as the original."""
    texts = await _texts(session, agent)
    picture = partial(_copy_picture, session, agent)
    audience = session.settings.audience(agent.id)
    own_sites = await _sites(session, agent)
    return await _create(session, session.definition(agent), texts, own_sites, name, audience, picture)


async def _copy_picture(session: AdminSession, agent: Agent) -> str | None:
    picture = await session.parts.pictures.of(agent)
    return await session.parts.pictures.keep(session.guild_id, picture) if picture else None


async def export(session: AdminSession, agent: Agent, size_limit: int) -> tuple[File, bool]:
    """The file, and whether the documents had to be left out of it."""
    values = session.operator_limits.fit(session.definition(agent)).as_json()
    values.pop("avatar", None)
    with suppress(InputError):  # the operator's picture may be out of reach, and then nobody sees it here either
        if picture := await session.parts.pictures.of(agent):
            values["avatar"] = as_data_address(picture)
    audience = session.settings.audience(agent.id)
    if audience.hidden:
        values["hidden"] = True
    if audience.roles:
        values["roles"] = [str(role_id) for role_id in sorted(audience.roles)]  # editors would round long numbers
    with_documents = dict(values)
    if own_sites := await _sites(session, agent):
        values["sites"] = [{"address": address} for address in own_sites]
        with_documents["sites"] = [{"address": address, "pages": pages} for address, pages in own_sites.items()]
    if texts := await _texts(session, agent):
        with_documents["documents"] = {name: [_page_as_json(page) for page in pages] for name, pages in texts.items()}
    data = _encoded(with_documents)
    is_too_large = len(data) > min(size_limit, MAX_FILE_BYTES)
    if is_too_large:
        data = _encoded(values)
    stem = re.sub(r"[^0-9A-Za-z_]+", "-", agent.id).strip("-") or "agent"
    return File(f"{stem}.json", "application/json", data), is_too_large


async def import_file(session: AdminSession, upload: Upload, name: str | None, role_ids: Collection[int]) -> NewAgent:
    """`role_ids` are this server's. An agent that is kept for other roles arrives hidden."""
    _check_size(upload, MAX_PICTURE_BYTES if upload.name.lower().endswith(".png") else MAX_FILE_BYTES)
    data = await upload.read()
    if character := await in_process(read_character, data):
        return await _import_character(session, character, data, name)
    _check_size(upload, MAX_FILE_BYTES)
    file = await asyncio.to_thread(read_agent_file, data)
    texts = {
        title: [Page(page.page, page.text, page.file) for page in pages] for title, pages in file.documents.items()
    }
    roles = file.roles.intersection(role_ids)
    lacks_roles = bool(file.roles and not roles)
    audience = Audience(hidden=file.hidden or lacks_roles, roles=roles)
    definition = Definition.of(**file.as_json() | {"avatar": None})
    listed_sites = {site.address: site.pages for site in file.sites}
    picture = partial(_picture_at, session, file.avatar)
    created = await _create(session, definition, texts, listed_sites, name, audience, picture)
    return replace(created, lacks_roles=lacks_roles)


async def _import_character(session: AdminSession, character: Character, data: bytes, name: str | None) -> NewAgent:
    picture: KeepPicture = partial(_picture_at, session, character.picture_address)
    if data.startswith(PNG_SIGNATURE):
        picture = partial(session.parts.pictures.keep, session.guild_id, data)
    texts = {LOREBOOK: [Page(None, character.lore)]} if character.lore else {}
    created = await _create(session, Definition.of(**character.settings), texts, {}, name, Audience(), picture)
    return replace(created, left_out=created.left_out + character.left_out)


async def _picture_at(session: AdminSession, address: str | None) -> str | None:
    return await session.parts.pictures.keep_from(session.guild_id, address) if address else None


def read_agent_file(data: bytes) -> AgentFile:
    try:
        return parse(AgentFile, decode_text(data), "The file")
    except SetupError as error:
        reason = str(error)[:MAX_REASON]
        raise InputError(_("That is not an agent as `/agents export` writes it. {reason}", reason=reason)) from None


def _page_as_json(page: Page) -> Json:
    values: Json = {"page": page.number, "text": page.text}
    if page.member:
        values["file"] = page.member
    return values


def _encoded(values: Json) -> bytes:
    return orjson.dumps(values, option=orjson.OPT_INDENT_2)


def _check_size(upload: Upload, limit: int) -> None:
    if upload.size > limit:
        raise InputError(_("It is larger than {limit} MB.", limit=limit >> 20))


async def _texts(session: AdminSession, agent: Agent) -> Texts:
    """The operator's documents stay with the operator's agents."""
    if not agent.guild_id:
        return {}
    return await session.parts.libraries.texts(agent.library)


async def _sites(session: AdminSession, agent: Agent) -> Sites:
    if not agent.guild_id:
        return {}
    return {added.site.address: sorted(added.pages) for added in await sites.listing(session, agent)}


async def _create(
    session: AdminSession,
    definition: Definition,
    texts: Texts,
    docs_sites: Sites,
    name: str | None,
    audience: Audience,
    picture: KeepPicture,
) -> NewAgent:
    limits = session.operator_limits
    limits.check(definition, ["prompt", "chat_description"])  # half a prompt would be another agent
    allowed = limits.fit(definition).changed(name=name or agents.free_name(session, definition.name))
    left_out = list(limits.objections(definition).values())
    await session.confirm()
    try:
        allowed = allowed.changed(avatar=await picture())
    except InputError as error:
        left_out.append(_("the picture. {reason}", reason=error))
    agent = await agents.create(session, allowed, audience)
    origins: dict[str, str] = {}
    for address, pages in docs_sites.items():
        try:
            origins |= dict.fromkeys(pages, await sites.take_over(session, agent, address))
        except (InputError, RefusedError) as error:
            left_out.append(_("the daily reading of {site}. {reason}", site=quoted(address), reason=error))
    additions = await documents.add_texts(session, agent, texts, origins)
    return NewAgent(agent, left_out, additions)
