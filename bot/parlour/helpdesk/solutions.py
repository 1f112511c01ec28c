"""A desk's own documents: solved posts that its staff have added."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from parlour.conversations.turns.request import Collection
from parlour.documents import Page
from parlour.errors import RefusedError
from parlour.i18n import _
from parlour.messages import paragraphs
from parlour.policy.billing import Billing
from parlour.policy.budgets import Payer
from parlour.retrieval import Libraries, Passage
from parlour.storage import Connection, Database, conversations, messages, places
from parlour.storage.helpdesk import help_posts, saved_posts
from parlour.storage.helpdesk.help_posts import Post
from parlour.storage.helpdesk.saved_posts import library
from parlour.storage.messages import Stored
from parlour.storage.privacy import deletion
from parlour.storage.search import passages
from parlour.tools.sources import Source, without_citations


@dataclass(frozen=True, slots=True)
class Solution:
    """A solved post as a document."""

    title: str
    text: str


@dataclass(frozen=True, slots=True)
class Reply:
    """What a person wrote in a post."""

    id: int
    author_id: int
    at: float
    text: str


class _Line(NamedTuple):
    """One message of a draft."""

    at: float
    text: str
    is_question: bool


def collection(post: Post) -> Collection:
    """What a turn in this post searches beside its agent's documents."""
    return Collection(library(post.guild_id, post.desk_id), partial(_source, post.guild_id))


def _source(guild_id: int, passage: Passage) -> Source:
    return Source(passage.inner_path, help_posts.url(guild_id, passage.file))


class Solutions:
    """Drafts, saves and deletes them."""

    def __init__(
        self, database: Database, libraries: Libraries, billing: Billing, overwrite: Callable[[], Awaitable[None]]
    ) -> None:
        """`overwrite` clears deleted text out of the database's files."""
        self._overwrite = overwrite
        self._database = database
        self._libraries = libraries
        self._billing = billing

    async def saved(self, post: Post) -> Solution | None:
        parts = await self._database.read(saved_posts.contents, post)
        if not parts:
            return None
        return Solution(parts[0].inner_path, "".join(part.text for part in parts))

    async def draft(self, post: Post, title: str, replies: Sequence[Reply]) -> Solution:
        """The question, then what solved it. It names nobody, but whose words it holds is stored beside it."""
        _require_poster(post)
        stored = await self._database.read(_exchange, post.id)
        quoted = {reply.author_id for reply in replies} | {int(message.author) for message in stored if message.author}
        await self._database.write(saved_posts.add_quoted, post, quoted)
        said = _lines(post, stored, replies)
        asked = [line.text for line in takewhile(lambda line: line.is_question, said)]
        answers = [line.text for line in said[len(asked) :]]
        question = paragraphs(*asked).removeprefix(f"{title}\n\n") or title
        return Solution(title, paragraphs(_("Question: {text}", text=question), _("Answer:"), *answers))

    async def save(self, post: Post, solution: Solution) -> None:
        """Replaces what was saved of this post before."""
        owner = conversations.user(_require_poster(post))
        page = Page(None, solution.text, member=" ".join(solution.title.split()))
        meter = self._billing.meter(Payer(guild_id=post.guild_id))
        await self._libraries.add_pages(library(post.guild_id, post.desk_id), str(post.id), [page], meter, origin=owner)
        now = await self._database.read(help_posts.get, post.id)
        if not (now and now.poster_id):  # it was deleted while it was being indexed
            await self.delete(post)
            raise _poster_is_gone()

    async def saved_posts(self, guild_id: int, desk_id: int) -> list[int]:
        return [int(document.name) for document in await self._libraries.documents(library(guild_id, desk_id))]

    async def delete(self, post: Post) -> None:
        await self._delete_documents(await self._database.read(saved_posts.document_ids, post))

    async def forget_post(self, post_id: int) -> None:
        """Its thread was deleted. The row goes first, so that a `save` that is under way takes itself back."""
        if post := await self._database.read(help_posts.get, post_id):
            await self._database.write(help_posts.update, post.id, poster_id=None)
            await self.delete(post)
            await self._database.write(help_posts.remove, [post.id])

    async def forget_desk(self, guild_id: int, desk_id: int) -> None:
        """Its channel was deleted, and its posts with it."""
        held = await self._database.read(passages.listing, library(guild_id, desk_id))
        await self._delete_documents([document.id for document in held])
        if posts := await self._database.read(help_posts.of_desks, guild_id, [desk_id]):
            await self._database.write(help_posts.remove, [post.id for post in posts])

    async def _delete_documents(self, document_ids: list[int]) -> None:
        if document_ids:
            await deletion.delete_documents(self._database, document_ids)
            await self._overwrite()


def _lines(post: Post, stored: Sequence[Stored], replies: Sequence[Reply]) -> list[_Line]:
    """What was said with the bot and among people, in its order. The post's first message leads."""
    put_to_bot = {message.event_id for message in stored}
    by_people = [reply for reply in replies if reply.id not in put_to_bot]
    joined_at = min((reply.at for reply in by_people if reply.id != post.id), default=0)
    lines = [_Line(reply.at, reply.text, is_question=reply.id == post.id) for reply in by_people]
    for message in stored:
        at = post.created_at if message.event_id == post.id else message.created_at
        if message.role == "user":
            lines.append(_Line(at, message.text, is_question=True))
        elif not post.hand_over or at > joined_at:  # the answers that led to a hand-over did not help
            lines.append(_Line(at, without_citations(message.text), is_question=False))
    return sorted(lines, key=lambda line: line.at)


def _require_poster(post: Post) -> int:
    if not post.poster_id:
        raise _poster_is_gone()
    return post.poster_id


def _poster_is_gone() -> RefusedError:
    return RefusedError(_("This post cannot be added, because its author has deleted it or their data."))


def _exchange(connection: Connection, post_id: int) -> list[Stored]:
    """What was asked and answered, and has not been deleted since."""
    conversation = places.get(connection, conversations.thread(post_id), post_id).conversation
    if not conversation:
        return []
    said = messages.branch(connection, conversation.head)
    return [message for message in said if message.is_visible and message.status != messages.Status.DELETED]
