"""The files that a server's agent can search."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from parlour.admin import agents, undo
from parlour.admin.session import AdminSession
from parlour.config import Agent
from parlour.conversations.question import Upload
from parlour.documents import Page, Reading, read_file
from parlour.documents.limits import check_size
from parlour.errors import ParlourError
from parlour.i18n import _
from parlour.messages import File
from parlour.policy.agent_definition import quoted
from parlour.policy.budgets import Payer
from parlour.policy.servers import Server
from parlour.retrieval import Indexed, Passage
from parlour.retrieval.indexing import NoRoomError
from parlour.storage import Database
from parlour.storage.search import passages
from parlour.usage import Meter

MAX_PASSAGES = 100_000  # of all a server's agents together

Read = Callable[[], Awaitable[Reading]]


@dataclass
class Additions:
    """What came of adding some files."""

    indexed: list[Indexed] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """The cause, by the file's name."""


async def pages_of(upload: Upload) -> list[Page]:
    return (await _read(upload)).pages


async def _read(upload: Upload) -> Reading:
    check_size(upload.size)
    return await read_file(File(upload.name, upload.media_type, await upload.read()))


async def search(session: AdminSession, agent: Agent, query: str) -> list[Passage]:
    """What the agent would find."""
    return await session.parts.libraries.search([session.own(agent).agent.library], query, meter_of(session, agent))


async def listing(session: AdminSession, agent: Agent) -> list[Indexed]:
    return await session.parts.libraries.documents(session.own(agent).agent.library)


async def add(session: AdminSession, agent: Agent, uploads: Sequence[Upload]) -> Additions:
    """An agent's first document switches its search on."""
    is_first = not await listing(session, agent)
    additions = await _index(session, agent, {upload.name: partial(_read, upload) for upload in uploads}, {})
    for name, count in Counter(upload.name for upload in uploads).items():
        if count > 1:
            cause = _("Several files have this name, and only the last one is kept. Rename the others.")
            additions.failures.setdefault(name, cause)
    if is_first and additions.indexed and not agent.retrieval:
        await agents.edit(session, agent, retrieval=True)
    if additions.indexed:
        await undo.withdraw(session, agent)
    return additions


async def add_texts(
    session: AdminSession, agent: Agent, texts: Mapping[str, Sequence[Page]], origins: Mapping[str, str]
) -> Additions:
    """`origins` names the site of each text that has one."""

    async def known(name: str) -> Reading:
        return Reading(list(texts[name]))

    if not texts:
        return Additions()
    return await _index(session, agent, {name: partial(known, name) for name in texts}, origins)


async def remove(session: AdminSession, agent: Agent, name: str) -> None:
    await session.confirm()
    await session.parts.libraries.remove(session.own(agent).agent.library, name)
    await undo.withdraw(session, agent)
    session.record(lambda: _("Removed {file} from {agent}.", file=quoted(name), agent=quoted(agent.id)))


async def _index(
    session: AdminSession, agent: Agent, files: Mapping[str, Read], origins: Mapping[str, str]
) -> Additions:
    additions = Additions()
    await session.confirm()
    for name, read in files.items():
        try:
            await check_room(session.parts.database, session.server)
            reading = await read()
            indexed = await session.parts.libraries.add_pages(
                agent.library, name, reading.pages, meter_of(session, agent), origin=origins.get(name, "")
            )
            additions.indexed.append(replace(indexed, left_out=tuple(reading.left_out)))
        except ParlourError as error:
            additions.failures[name] = str(error)
    if additions.indexed:
        names = ", ".join(quoted(document.name) for document in additions.indexed)
        session.record(lambda: _("Added documents to {agent}: {files}", agent=quoted(agent.id), files=names))
    return additions


def meter_of(session: AdminSession, agent: Agent) -> Meter:
    return session.parts.billing.meter(Payer(session.caller.id, session.guild_id, agent.id, name=session.caller.name))


async def check_room(database: Database, server: Server) -> None:
    extents = await database.read(passages.extents, list(server.own))
    if sum(extent.passages for extent in extents) >= MAX_PASSAGES:
        raise NoRoomError(_("This server's agents hold {limit:,} passages, which is the limit.", limit=MAX_PASSAGES))
