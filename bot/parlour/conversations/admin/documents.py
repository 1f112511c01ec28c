"""The files that a server's agent can search."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from parlour.config import Agent
from parlour.conversations.admin import agents
from parlour.conversations.admin.definition import quoted
from parlour.conversations.admin.office import Office
from parlour.conversations.budgets import Payer
from parlour.conversations.caller import Upload
from parlour.documents import Page, read_document
from parlour.documents.limits import check_size
from parlour.errors import InputError, ParlourError
from parlour.i18n import _
from parlour.messages import File
from parlour.retrieval.indexing import Indexed
from parlour.storage import passages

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


async def listing(office: Office, agent: Agent) -> list[Indexed]:
    return await office.service.runtime.library.documents(office.own(agent).agent.library)


async def add(office: Office, agent: Agent, uploads: Sequence[Upload]) -> Report:
    """An agent's first document switches its search on."""
    is_first = not await listing(office, agent)
    report = await _index(office, agent, {upload.name: partial(pages_of, upload) for upload in uploads})
    if is_first and report.indexed:
        await agents.edit(office, agent, retrieval=True)
    return report


async def add_texts(office: Office, agent: Agent, texts: Mapping[str, Sequence[Page]]) -> Report:
    async def known(name: str) -> Sequence[Page]:
        return texts[name]

    return await _index(office, agent, {name: partial(known, name) for name in texts}) if texts else Report()


async def remove(office: Office, agent: Agent, name: str) -> None:
    await office.confirm()
    await office.service.runtime.library.remove(office.own(agent).agent.library, name)
    office.record(lambda: _("Removed {file} from {agent}.", file=quoted(name), agent=quoted(agent.id)))


async def _index(office: Office, agent: Agent, sources: Mapping[str, Source]) -> Report:
    service, report = office.service, Report()
    await office.confirm()
    meter = service.budgets.meter(Payer(office.caller.id, office.guild_id, agent.id))
    for name, pages in sources.items():
        try:
            await _check_room(office)
            report.indexed.append(await service.runtime.library.add_pages(agent.library, name, await pages(), meter))
        except ParlourError as error:
            report.failures[name] = str(error)
    if report.indexed:
        files = ", ".join(quoted(document.name) for document in report.indexed)
        office.record(lambda: _("Added documents to {agent}: {files}", agent=quoted(agent.id), files=files))
    return report


async def _check_room(office: Office) -> None:
    extents = await office.service.database.read(passages.extents, list(office.server.own))
    if sum(extent.passages for extent in extents) >= MAX_PASSAGES:
        raise InputError(_("This server's agents hold {limit:,} passages, which is the limit.", limit=MAX_PASSAGES))
