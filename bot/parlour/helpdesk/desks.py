"""The life of a help post: it is opened, others join it, and it is handed over or solved."""

import time

from parlour.errors import NotFoundError, RefusedError
from parlour.i18n import _
from parlour.policy.access import Access
from parlour.policy.caller import Caller
from parlour.policy.servers import Desk, Servers
from parlour.storage import Database, members
from parlour.storage.helpdesk import help_posts
from parlour.storage.helpdesk.help_posts import HandOver, Post, Solver


def is_staff(caller: Caller, desk: Desk | None) -> bool:
    """Admins count as the staff of every desk."""
    return caller.is_admin or (desk is not None and desk.staff_role in caller.role_ids)


class Desks:
    """Keeps the state of help posts, and decides who may change it."""

    def __init__(self, database: Database, servers: Servers, access: Access) -> None:
        self._database = database
        self._servers = servers
        self._access = access

    async def of_server(self, guild_id: int) -> dict[int, Desk]:
        """The open desks, by their channels."""
        return (await self._servers.get(guild_id)).settings.desks

    async def desk_of(self, post: Post) -> Desk | None:
        """None if it has been closed."""
        return (await self.of_server(post.guild_id)).get(post.desk_id)

    async def post(self, thread_id: int) -> Post | None:
        return await self._database.read(help_posts.get, thread_id)

    async def admits(self, caller: Caller) -> bool:
        """Whether the bot would answer this member here. It keeps nothing of a post by anyone else."""
        try:
            await self._admit(caller)
        except RefusedError:
            return False
        return True

    async def add(self, post: Post) -> Post:
        await self._database.write(help_posts.add, post)
        return post

    async def note_other_writer(self, post: Post) -> None:
        if not post.has_others:
            await self._database.write(help_posts.update, post.id, has_others=True)

    async def ask_human(self, caller: Caller) -> bool:
        """Hands over the post that the caller is in. False if that was done before."""
        post = await self._for_poster_or_staff(caller)
        if post.solved_by:
            raise RefusedError(_("This post is solved. For another question, start a new one."))
        return await self._database.write(help_posts.hand_over, post.id, HandOver.ASKED)

    async def hand_over_unanswered(self, caller: Caller, post: Post) -> bool:
        """The bot was too busy for the caller's question. Only the poster's question calls for people."""
        if caller.id != post.poster_id or not await self.admits(caller):
            return False
        return await self._database.write(help_posts.hand_over, post.id, HandOver.FAULT)

    async def awaiting_ping(self, guild_id: int) -> list[Post]:
        """The posts that were handed over, and have not been told so."""
        return await self._database.read(help_posts.awaiting_ping, guild_id)

    async def claim_ping(self, post: Post) -> bool:
        """Whether it falls to this caller to send the post's ping."""
        return await self._database.write(help_posts.claim_ping, post)

    async def note_ping(self, post: Post) -> None:
        await self._database.write_patiently(help_posts.update, post.id, was_pinged=True)

    async def solve(self, caller: Caller) -> bool:
        """Marks the post that the caller is in. False if that was done before."""
        post = await self._for_poster_or_staff(caller)
        solver = Solver.PEOPLE
        if post.was_answered and not post.is_quiet:
            solver = Solver.BOT
        return await self._database.write(help_posts.solve, post.id, solver)

    async def solved_post_for_staff(self, caller: Caller) -> Post:
        post, desk = await self._here(caller)
        if not is_staff(caller, desk):
            raise RefusedError(_("Only this help desk's staff can do that."))
        await self._admit(caller, as_staff=True)
        if not post.solved_by:
            raise RefusedError(_("This post is not solved yet."))
        return post

    async def posts_for_report(self, caller: Caller, viewable: set[int], days: int) -> list[Post]:
        """The posts of the last days, in those desks whose channels are `viewable`."""
        if not (caller.guild_id and caller.with_bot):
            raise RefusedError(_("That works only in a server that I have been invited to."))
        desks = await self.of_server(caller.guild_id)
        if not (caller.is_admin or any(is_staff(caller, desk) for desk in desks.values())):
            raise RefusedError(_("That is for admins and for a help desk's staff."))
        await self._admit(caller, as_staff=True)
        since = time.time() - days * 86_400
        return await self._database.read(help_posts.of_desks, caller.guild_id, sorted(viewable), since)

    async def _for_poster_or_staff(self, caller: Caller) -> Post:
        post, desk = await self._here(caller)
        if caller.id != post.poster_id and not is_staff(caller, desk):
            raise RefusedError(_("Only the person who posted, or the staff, can do that."))
        await self._admit(caller, as_staff=is_staff(caller, desk))
        return post

    async def _here(self, caller: Caller) -> tuple[Post, Desk]:
        post = await self.post(caller.channel_id)
        desk = await self.desk_of(post) if post else None
        if not (post and desk):
            raise NotFoundError(_("This help desk is closed."))
        return post, desk

    async def _admit(self, caller: Caller, *, as_staff: bool = False) -> None:
        """Staff do their work even if the server's rules keep them from asking questions."""
        member = await self._database.read(members.get, caller.id)
        admission = await self._access.admit(caller, member, as_admin=as_staff)
        await admission.confirm()
