"""The files that a server's agent can search."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from parlour.admin import agents
from parlour.admin.session import AdminSession
from parlour.config import Agent
from parlour.conversations.question import Upload
from parlour.documents import Page, read_document
from parlour.documents.limits import check_size
from parlour.errors import InputError, ParlourError
from parlour.i18n import _
from parlour.messages import File
from parlour.policy.agent_definition import quoted
from parlour.policy.budgets import Payer
from parlour.retrieval.indexing import Indexed
from parlour.storage.search import passages

MAX_PASSAGES = 100_000  # of all a server's agents together

Source = Callable[[], Awaitable[Sequence[Page]]]


@dataclass
class Report:
    indexed: list[Indexed] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """The cause, by the file's name."""


async def pages_of(upload: Upload) -> list[Page]:
    check_size(upload.size)
    return await read_document(File(upload.name, upload.media_type, await upload.read()))


async def listing(session: AdminSession, agent: Agent) -> list[Indexed]:
    return await session.parts.library.documents(session.own(agent).agent.library)


async def add(session: AdminSession, agent: Agent, uploads: Sequence[Upload]) -> Report:
    """An agent's first document switches its search on."""
    is_first = not await listing(session, agent)
    report = await _index(session, agent, {upload.name: partial(pages_of, upload) for upload in uploads})
    if is_first and report.indexed:
        await agents.edit(session, agent, retrieval=True)
    return report


async def add_texts(session: AdminSession, agent: Agent, texts: Mapping[str, Sequence[Page]]) -> Report:
    async def known(name: str) -> Sequence[Page]:
        return texts[name]

    return await _index(session, agent, {name: partial(known, name) for name in texts}) if texts else Report()


async def remove(session: AdminSession, agent: Agent, name: str) -> None:
    await session.confirm()
    await session.parts.library.remove(session.own(agent).agent.library, name)
    session.record(lambda: _("Removed {file} from {agent}.", file=quoted(name), agent=quoted(agent.id)))


async def _index(session: AdminSession, agent: Agent, sources: Mapping[str, Source]) -> Report:
    parts, report = session.parts, Report()
    await session.confirm()
    meter = parts.budgets.meter(Payer(session.caller.id, session.guild_id, agent.id))
    for name, pages in sources.items():
        try:
            await _check_room(session)
            report.indexed.append(await parts.library.add_pages(agent.library, name, await pages(), meter))
        except ParlourError as error:
            report.failures[name] = str(error)
    if report.indexed:
        files = ", ".join(quoted(document.name) for document in report.indexed)
        session.record(lambda: _("Added documents to {agent}: {files}", agent=quoted(agent.id), files=files))
    return report


async def _check_room(session: AdminSession) -> None:
    extents = await session.parts.database.read(passages.extents, list(session.server.own))
    if sum(extent.passages for extent in extents) >= MAX_PASSAGES:
        raise InputError(_("This server's agents hold {limit:,} passages, which is the limit.", limit=MAX_PASSAGES))
