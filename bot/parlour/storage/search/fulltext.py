"""The full-text index of passages: FTS5 on SQLite, and GIN on PostgreSQL.

It holds terms only as hashes under their library's secret. So a look-up meets no other library's passages, and what
the index keeps of a deleted library, until it next merges, can no longer be read.
"""

import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import blake2s

from sqlalchemy import ColumnElement, Connection, select, text

from parlour.storage.search.tables import documents, filed_passages, libraries, passage_terms, passages
from parlour.storage.search.words import is_unspaced, words

SHORT_STEM = 4
LONG_STEM = 6
HEBREW_AND_ARABIC = ("\u0590", "\u0700")
FIRST_SYLLABIC = "\u2600"  # unspaced scripts below this are alphabets, in which one character says little
BATCH = 200

_HOLDING = {
    "sqlite": text("""
        SELECT group_concat(rowid) FROM (SELECT rowid FROM passage_index WHERE passage_index MATCH :all LIMIT :most)
    """),
    "postgresql": text("""
        SELECT string_agg(CAST(passage_id AS text), ',') FROM (
            SELECT passage_id FROM passage_terms WHERE terms @@ CAST(replace(:all, ' ', '&') AS tsquery) LIMIT :most
        ) AS found
    """),
}


def terms(passage: str) -> list[str]:
    return [term for word in words(passage) for term in _terms_of(word)]


def _terms_of(word: str) -> Iterable[str]:
    """Pieces that the forms of one word share. It takes no stemmer, so nobody has to name the language."""
    if is_unspaced(word):
        return [*word, *_pieces(word, 2)] if word >= FIRST_SYLLABIC else _pieces(word, 3) or [word]
    if HEBREW_AND_ARABIC[0] <= word < HEBREW_AND_ARABIC[1]:  # they inflect at both ends
        return _pieces(word, 3) or [word]
    if len(word) <= SHORT_STEM:
        return [word]
    return word[:SHORT_STEM], word[:LONG_STEM] if word.isalpha() else word  # codes and numbers count in full


def _pieces(word: str, size: int) -> list[str]:
    return [word[start : start + size] for start in range(len(word) - size + 1)]


def new_secret() -> bytes:
    return secrets.token_bytes(16)


def seal(secret: bytes, plain: Iterable[str]) -> str:
    """Terms as the index holds them."""
    return " ".join(blake2s(secret + term.encode(), digest_size=5).hexdigest() for term in set(plain))


def add(connection: Connection, sealed: Iterable[tuple[int, str]]) -> None:
    connection.execute(passage_terms.insert(), [{"passage_id": key, "terms": value} for key, value in sealed])


def holding(connection: Connection, secret: bytes, plain: Sequence[str], most: int) -> list[int]:
    """Up to `most` passages that hold all of these terms."""
    found = connection.scalar(_HOLDING[connection.dialect.name], {"all": seal(secret, plain), "most": most})
    return list(map(int, found.split(","))) if found else []


def sample(connection: Connection, library: str, step: int) -> Counter[str]:
    """How many of every `step`th passage hold each sealed term."""
    some = select(passages.c.id).select_from(filed_passages).where(documents.c.library == library)
    query = select(passage_terms.c.terms).where(passage_terms.c.passage_id.in_(some.where(passages.c.id % step == 0)))
    return Counter(" ".join(connection.scalars(query)).replace("'", "").split())  # PostgreSQL quotes each


def renew_secrets(connection: Connection, prefix: str) -> None:
    """Makes unreadable what the index keeps of documents that were removed from libraries that remain."""
    stale = select(libraries.c.name).where(libraries.c.has_removals, libraries.c.name.startswith(prefix))
    for name in connection.scalars(stale).all():
        chosen = libraries.c.name == name
        connection.execute(libraries.update().where(chosen).values(secret=new_secret(), has_removals=False))
        rebuild(connection, chosen)


def rebuild(connection: Connection, *chosen: ColumnElement[bool]) -> None:
    held = select(passages.c.id).select_from(filed_passages.join(libraries)).where(*chosen)
    connection.execute(passage_terms.delete().where(passage_terms.c.passage_id.in_(held)))
    texts = held.add_columns(libraries.c.secret, passages.c.text).order_by(passages.c.id)
    for batch in connection.execute(texts.execution_options(yield_per=BATCH)).partitions():
        add(connection, [(row.id, seal(row.secret, terms(row.text))) for row in batch])
