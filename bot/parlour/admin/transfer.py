"""Agents and prompts as files, and copies of agents."""

import asyncio
import re
from collections.abc import Collection
from dataclasses import dataclass

import orjson
from pydantic import Field

from parlour.admin import agents, documents
from parlour.admin.session import AdminSession
from parlour.config import Agent, Strict, parse
from parlour.conversations.question import Upload
from parlour.documents import Page
from parlour.errors import InputError, SetupError
from parlour.i18n import _
from parlour.messages import File
from parlour.policy.agent_definition import Definition, quoted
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


async def copy(session: AdminSession, agent: Agent, name: str | None = None) -> Arrival:
    """The copy is offered to nobody who is not offered the original."""
    hidden, roles = agent.id in session.settings.hidden_agents, session.settings.agent_roles.get(agent.id, ())
    return await _adopt(
        session, session.definition(agent), await _texts(session, agent), name, hidden=hidden, roles=roles
    )


async def export(session: AdminSession, agent: Agent, size_limit: int) -> tuple[File, bool]:
    """The file, and whether the documents had to be left out of it."""
    definition = session.operator_limits.fit(session.definition(agent)).as_json()
    texts = (await _texts(session, agent)).items()
    filed = {name: [{"page": page.number, "text": page.text} for page in pages] for name, pages in texts}
    whole = orjson.dumps(definition | ({"documents": filed} if filed else {}), option=orjson.OPT_INDENT_2)
    is_too_large = len(whole) > min(size_limit, MAX_FILE_BYTES)
    data = orjson.dumps(definition, option=orjson.OPT_INDENT_2) if is_too_large else whole
    stem = re.sub(r"[^0-9A-Za-z_]+", "-", agent.id).strip("-") or "agent"
    return File(f"{stem}.json", "application/json", data), is_too_large


async def import_file(session: AdminSession, upload: Upload, name: str | None = None) -> Arrival:
    try:
        _check_size(upload, MAX_FILE_BYTES)
        file = await asyncio.to_thread(parse, AgentFile, (await upload.read()).decode("utf-8-sig"), "The file")
    except UnicodeDecodeError:
        raise InputError(_("It is not UTF-8 text. Save it as UTF-8 and try again.")) from None
    except SetupError as error:
        reason = str(error)[:MAX_REASON]
        raise InputError(_("That is not an agent as `/agents export` writes it. {reason}", reason=reason)) from None
    texts = {title: [Page(page.page, page.text) for page in pages] for title, pages in file.documents.items()}
    return await _adopt(session, Definition.of(**file.as_json()), texts, name)


def _check_size(upload: Upload, limit: int) -> None:
    if upload.size > limit:
        raise InputError(_("It is larger than {limit} MB.", limit=limit >> 20))


async def _texts(session: AdminSession, agent: Agent) -> Texts:
    """The operator's documents stay with the operator's agents."""
    return await session.parts.library.texts(agent.library) if agent.guild_id else {}


async def _adopt(
    session: AdminSession,
    definition: Definition,
    texts: Texts,
    name: str | None,
    *,
    hidden: bool = False,
    roles: Collection[int] = (),
) -> Arrival:
    operator_limits = session.operator_limits
    operator_limits.check(definition, ["prompt", "chat_description"])  # half a prompt would be another agent
    allowed = operator_limits.fit(definition).changed(name=name or agents.free_name(session, definition.name))
    agent = await agents.create(session, allowed, hidden=hidden, roles=roles)
    return Arrival(
        agent, list(operator_limits.objections(definition).values()), await documents.add_texts(session, agent, texts)
    )
