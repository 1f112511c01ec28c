"""Help posts that staff have added to a desk's documents, and whose words each holds."""

import re
from collections.abc import Collection

from sqlalchemy import BigInteger, Column, Connection, ForeignKey, Table, or_, select

from parlour.messages import Json
from parlour.storage.db.sql import upsert
from parlour.storage.helpdesk.help_posts import Post, help_posts
from parlour.storage.privacy.ownership import belongs_to
from parlour.storage.search import passages
from parlour.storage.search.passages import Passage
from parlour.storage.search.tables import documents
from parlour.storage.tables import metadata

_LIBRARY = re.compile(r"guild:\d+:desk:\d+")

quoted_members = Table(
    "quoted_members",
    metadata,
    Column("post_id", BigInteger, ForeignKey("help_posts.id", ondelete="CASCADE"), primary_key=True),
    Column("user_id", BigInteger, primary_key=True, index=True),
    info=belongs_to(parent="post_id", member="user_id", exported=False),
)


def library(guild_id: int, desk_id: int) -> str:
    """Its documents are named by their posts' ids, and hold their titles as the pages' paths."""
    return f"guild:{guild_id}:desk:{desk_id}"


def add_quoted(connection: Connection, post: Post, user_ids: Collection[int]) -> None:
    for user_id in user_ids:
        connection.execute(upsert(connection, quoted_members), {"post_id": post.id, "user_id": user_id})


def document_ids(connection: Connection, post: Post) -> list[int]:
    return _document_ids(connection, library(post.guild_id, post.desk_id), str(post.id))


def contents(connection: Connection, post: Post) -> list[Passage]:
    """Empty if the post is not saved."""
    return _contents(connection, library(post.guild_id, post.desk_id), str(post.id))


def completed(connection: Connection, found: Passage) -> Passage:
    """A passage of a saved post becomes the whole post. It is the question that matches, and the answer that helps."""
    if not _LIBRARY.fullmatch(found.library):
        return found
    text = "".join(part.text for part in _contents(connection, found.library, found.file))
    return Passage(found.file, None, text or found.text, found.inner_path, library=found.library)


def _document_ids(connection: Connection, library: str, name: str) -> list[int]:
    return list(connection.scalars(select(documents.c.id).filter_by(library=library, name=name)))


def _contents(connection: Connection, library: str, name: str) -> list[Passage]:
    return [part for key in _document_ids(connection, library, name) for part in passages.contents(connection, key)]


def documents_quoting(connection: Connection, user_id: int) -> list[int]:
    return [key for post in _posts_quoting(connection, user_id) for key in document_ids(connection, post)]


def exported(connection: Connection, user_id: int) -> list[Json]:
    """The saved posts that the member asked or replied in."""
    return [
        {"post": post.url, "title": parts[0].inner_path, "text": "".join(part.text for part in parts)}
        for post in _posts_quoting(connection, user_id)
        if (parts := contents(connection, post))
    ]


def _posts_quoting(connection: Connection, user_id: int) -> list[Post]:
    replied_in = select(quoted_members.c.post_id).where(quoted_members.c.user_id == user_id)
    is_theirs = or_(help_posts.c.poster_id == user_id, help_posts.c.id.in_(replied_in))
    return [Post(*row) for row in connection.execute(select(help_posts).where(is_theirs).order_by(help_posts.c.id))]
