"""Adds documentation sites to a server's agents, deletes them, and reads them again each day."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from parlour.admin import agents, documents, undo
from parlour.admin.session import AdminParts, AdminSession
from parlour.admin.site_reading import Progress, Report, SiteReading, is_page_of, origin_of, remove_pages
from parlour.background import log_failure
from parlour.config import Agent
from parlour.errors import InputError, NotFoundError, RefusedError
from parlour.i18n import _
from parlour.policy import servers
from parlour.policy.agent_definition import quoted
from parlour.policy.budgets import Payer
from parlour.storage import sites
from parlour.storage.search import passages
from parlour.storage.sites import Site
from parlour.web import guard

MAX_SITES = 3  # of one agent
MAX_ADDRESS_CHARACTERS = 300


@dataclass(frozen=True, slots=True)
class Added:
    """A site, with the addresses of the pages that the agent has of it."""

    site: Site
    pages: set[str]


async def listing(session: AdminSession, agent: Agent) -> list[Added]:
    own = session.own(agent)
    added = await session.parts.database.read(sites.of_agent, own.row_id)
    held = await session.parts.database.read(passages.listing, own.agent.library) if added else []
    return [Added(site, {page.name for page in held if is_page_of(site, page)}) for site in added]


async def find(session: AdminSession, agent: Agent, site_id: int) -> Site:
    for site in await session.parts.database.read(sites.of_agent, session.own(agent).row_id):
        if site.id == site_id:
            return site
    raise NotFoundError(_("This agent no longer has that site."))


async def add(session: AdminSession, agent: Agent, typed: str, progress: Progress) -> Report:
    """Reads a site, or reads it again. An agent's first documents switch its search on."""
    is_first = not await documents.listing(session, agent)
    site = await _begin(session, agent, _address(typed))
    report = await SiteReading(session.parts, site, documents.meter_of(session, agent)).run(progress)
    if not report.pages:
        if site.read_at is None:
            await session.parts.database.write(sites.remove, site.id)
        return report
    if is_first and not agent.retrieval:
        await agents.edit(session, agent, retrieval=True)
    await undo.withdraw(session, agent)
    session.record(lambda: _("Added the site {site} to {agent}.", site=quoted(site.address), agent=quoted(agent.id)))
    return report


async def take_over(session: AdminSession, agent: Agent, address: str) -> str:
    """Gives a new agent a site of its original's, to be read with those that are due. Returns its pages' origin."""
    _check_offered(session)
    row_id = session.own(agent).row_id
    return origin_of(await session.parts.database.write(sites.add, session.guild_id, row_id, _address(address)))


async def remove(session: AdminSession, agent: Agent, site_id: int) -> None:
    await session.confirm()
    site = await find(session, agent, site_id)
    await session.parts.database.write(sites.remove, site.id)
    await remove_pages(session.parts, site)
    await _read_neighbours_again(session.parts, site)
    await undo.withdraw(session, agent)
    session.record(lambda: _("Removed {file} from {agent}.", file=quoted(site.address), agent=quoted(agent.id)))


async def _read_neighbours_again(parts: AdminParts, removed: Site) -> None:
    """A page belongs to the first site that read it, but the agent's other sites on that host may list it too."""
    host = guard.parse(removed.address).host
    for site in await parts.database.read(sites.of_agent, removed.agent_id):
        if guard.parse(site.address).host == host:
            await parts.database.write(sites.make_due, site.id)


async def release_interrupted(parts: AdminParts, is_held: Callable[[int], bool], started_at: float) -> None:
    """A reading from before this process started has died. It must not keep admins waiting."""
    for site in await parts.database.read(sites.started_before, started_at):
        if is_held(site.guild_id):
            await parts.database.write(sites.abandon_reading, site.id)


async def refresh_due(parts: AdminParts, is_held: Callable[[int], bool]) -> None:
    """`is_held` says whether a server is on one of this process's shards, so one process reads each site."""
    if not parts.servers.operator_limits.offers("links"):
        return
    for site in await parts.database.read(sites.due):
        try:
            if is_held(site.guild_id):
                await _refresh(parts, site)
        except Exception as error:
            log_failure(f"Reading the site {site.id}", error)


async def _refresh(parts: AdminParts, site: Site) -> None:
    server = await parts.servers.get(site.guild_id)
    own = server.own.get(servers.library(site.guild_id, site.agent_id))
    if own is None:
        return
    is_claimed = await parts.database.write(sites.begin_reading, site.id)
    if not is_claimed:
        return
    meter = parts.billing.meter(Payer(guild_id=site.guild_id, agent=own.agent.id))
    report = await SiteReading(parts, site, meter).run()
    if report.problem and not site.problem:
        await parts.platform.tell_admins(site.guild_id, partial(_warning, site, report.problem))


def _warning(site: Site, problem: str) -> str:
    return _("I could not bring the site {site} up to date. {cause}", site=quoted(site.address), cause=problem)


def _check_offered(session: AdminSession) -> None:
    if not session.operator_limits.offers("links"):
        raise RefusedError(_("The operator does not allow reading web pages."))


async def _begin(session: AdminSession, agent: Agent, address: str) -> Site:
    _check_offered(session)
    database = session.parts.database
    async with session.changing():
        row_id = session.own(agent).row_id
        if await database.read(sites.is_reading_any, session.guild_id):
            raise RefusedError(_("I am reading a site for this server now. Try again when that has ended."))
        added = await database.read(sites.of_agent, row_id)
        site = next((site for site in added if site.address.rstrip("/") == address.rstrip("/")), None)
        if site is None and len(added) >= MAX_SITES:
            raise InputError(_("An agent can have at most {count} sites.", count=MAX_SITES))
        site = site or await database.write(sites.add, session.guild_id, row_id, address)
        await database.write(sites.begin_reading, site.id)
        return site


def _address(typed: str) -> str:
    typed = typed.strip().strip("<>")
    try:
        escaped = str(guard.parse(typed if "://" in typed else f"https://{typed}"))
        return str(guard.parse(escaped))  # its percent escapes may have made it too long
    except ValueError:
        raise InputError(_("Give a web address, such as https://example.org/docs/.")) from None
