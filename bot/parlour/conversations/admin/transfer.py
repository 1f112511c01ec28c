"""Agents and prompts as files, and copies of agents."""

import asyncio
import re
from collections.abc import Collection
from dataclasses import dataclass

import orjson
from pydantic import Field

from parlour.config import Agent, Strict, parse
from parlour.conversations.admin import agents, documents
from parlour.conversations.admin.definition import Definition, quoted
from parlour.conversations.admin.office import Office
from parlour.conversations.caller import Upload
from parlour.documents import Page
from parlour.errors import InputError, SetupError
from parlour.i18n import _
from parlour.messages import File
from parlour.retrieval.indexing import MEMBERS_CAPACITY

MAX_FILE_BYTES = 10 << 20
MAX_PROMPT_BYTES = 1 << 20
MAX_REASON = 300

Texts = dict[str, list[Page]]


class FiledPage(Strict):
    page: int | None = Field(None, ge=1, le=1_000_000)
    text: str


class AgentFile(Definition):
    documents: dict[str, list[FiledPage]] = Field({}, max_length=MEMBERS_CAPACITY.documents)


@dataclass(frozen=True, slots=True)
class Arrival:
    agent: Agent
    left_behind: list[str]
    """Why some of its settings could not come."""
    documents: documents.Report


async def read_prompt(upload: Upload) -> str:
    try:
        _check_size(upload, MAX_PROMPT_BYTES)
        return "\n\n".join(page.text for page in await documents.pages_of(upload))
    except InputError as error:
        raise InputError(f"{quoted(upload.name)}: {error}") from None


async def copy(office: Office, agent: Agent, name: str | None = None) -> Arrival:
    """The copy is offered to nobody who is not offered the original."""
    hidden, roles = agent.id in office.settings.hidden_agents, office.settings.agent_roles.get(agent.id, ())
    return await _adopt(office, office.definition(agent), await _texts(office, agent), name, hidden=hidden, roles=roles)


async def export(office: Office, agent: Agent, size_limit: int) -> tuple[File, bool]:
    """The file, and whether the documents had to be left out of it."""
    definition = office.allowance.fit(office.definition(agent)).as_json()
    texts = (await _texts(office, agent)).items()
    filed = {name: [{"page": page.number, "text": page.text} for page in pages] for name, pages in texts}
    whole = orjson.dumps(definition | ({"documents": filed} if filed else {}), option=orjson.OPT_INDENT_2)
    is_too_large = len(whole) > min(size_limit, MAX_FILE_BYTES)
    data = orjson.dumps(definition, option=orjson.OPT_INDENT_2) if is_too_large else whole
    stem = re.sub(r"[^0-9A-Za-z_]+", "-", agent.id).strip("-") or "agent"
    return File(f"{stem}.json", "application/json", data), is_too_large


async def import_file(office: Office, upload: Upload, name: str | None = None) -> Arrival:
    try:
        _check_size(upload, MAX_FILE_BYTES)
        file = await asyncio.to_thread(parse, AgentFile, (await upload.read()).decode("utf-8-sig"), "The file")
    except UnicodeDecodeError:
        raise InputError(_("It is not UTF-8 text. Save it as UTF-8 and try again.")) from None
    except SetupError as error:
        reason = str(error)[:MAX_REASON]
        raise InputError(_("That is not an agent as `/agents export` writes it. {reason}", reason=reason)) from None
    texts = {title: [Page(page.page, page.text) for page in pages] for title, pages in file.documents.items()}
    return await _adopt(office, Definition.of(**file.as_json()), texts, name)


def _check_size(upload: Upload, limit: int) -> None:
    if upload.size > limit:
        raise InputError(_("It is larger than {limit} MB.", limit=limit >> 20))


async def _texts(office: Office, agent: Agent) -> Texts:
    """The operator's documents stay with the operator's agents."""
    return await office.service.runtime.library.texts(agent.library) if agent.guild_id else {}


async def _adopt(
    office: Office,
    definition: Definition,
    texts: Texts,
    name: str | None,
    *,
    hidden: bool = False,
    roles: Collection[int] = (),
) -> Arrival:
    allowance = office.allowance
    allowance.check(definition, ["prompt", "chat_description"])  # half a prompt would be another agent
    allowed = allowance.fit(definition).changed(name=name or agents.free_name(office, definition.name))
    agent = await agents.create(office, allowed, hidden=hidden, roles=roles)
    return Arrival(
        agent, list(allowance.objections(definition).values()), await documents.add_texts(office, agent, texts)
    )
