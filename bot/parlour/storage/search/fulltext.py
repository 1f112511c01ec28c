"""The full-text index of passages: FTS5 on SQLite, and GIN on PostgreSQL.

The index holds each term only as a hash that is made with its library's secret. We call such a term "sealed".
So a look-up never meets the passages of another library. And when a library is deleted with its secret, the entries
that the index still keeps can no longer be read.
"""

import operator
import re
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
MAX_REMEMBERED_TERMS = 300_000

_INNER_WORD = re.compile(r"[A-Z](?<=[a-z][A-Z])[a-z]+")  # the "Channel" of "TextChannel"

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


def searchable_words(passage: str) -> list[str]:
    """Its words, and the parts of names such as "TextChannel"."""
    return words(" ".join([passage, *_INNER_WORD.findall(passage)]))


def terms(found: Iterable[str]) -> list[str]:
    """What the index holds for these words."""
    return [term for word in found for term in terms_of(word)]


def terms_of(word: str) -> Sequence[str]:
    """Pieces that the forms of one word share. This needs no stemmer, so nobody has to name the language."""
    if word >= HEBREW_AND_ARABIC[0]:
        if is_syllabic(word):
            return [*word, *map(operator.add, word, word[1:])]
        if is_cut_in_threes(word):
            return [word[start : start + 3] for start in range(len(word) - 2)] or [word]
    if len(word) <= SHORT_STEM:
        return [word]
    if word.isalpha():
        return word[:SHORT_STEM], word[:LONG_STEM]
    return word[:SHORT_STEM], word  # codes and numbers count in full


def is_syllabic(word: str) -> bool:
    """Whether it is a run of Chinese, Japanese or Korean, where one character can be a word."""
    return word >= FIRST_SYLLABIC and is_unspaced(word)


def is_cut_in_threes(word: str) -> bool:
    """Thai and its like have no spaces, and Hebrew and Arabic words change at both ends."""
    return HEBREW_AND_ARABIC[0] <= word < HEBREW_AND_ARABIC[1] or (word < FIRST_SYLLABIC and is_unspaced(word))


def new_secret() -> bytes:
    return secrets.token_bytes(16)


class Sealer(dict[str, str]):
    """Maps a term to its sealed form. It remembers them, since hashing is most of the cost of indexing."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def __missing__(self, term: str) -> str:
        if len(self) >= MAX_REMEMBERED_TERMS:
            self.clear()
        sealed = self[term] = blake2s(self._secret + term.encode(), digest_size=5).hexdigest()
        return sealed

    def seal(self, plain: Iterable[str]) -> str:
        return " ".join(map(self.__getitem__, set(plain)))

    def entry(self, *texts: str | None) -> str:
        """What the index holds for a passage, given its text and the names and headings that it is found by."""
        return self.seal(terms(set(searchable_words("\n".join(filter(None, texts))))))


def add(connection: Connection, entries: Iterable[tuple[int, str]]) -> None:
    """Adds (passage id, entry) pairs."""
    # With RETURNING, the rows go in one statement. FTS5 writes a segment for each statement, and must merge them all.
    insert = passage_terms.insert().returning(passage_terms.c.passage_id)
    connection.execute(insert, [{"passage_id": key, "terms": value} for key, value in entries])


def holding(connection: Connection, secret: bytes, plain: Sequence[str], most: int) -> list[int]:
    """Up to `most` passages that hold all of these terms."""
    found = connection.scalar(_HOLDING[connection.dialect.name], {"all": Sealer(secret).seal(plain), "most": most})
    if not found:
        return []
    return list(map(int, found.split(",")))


def sample(connection: Connection, library: str, step: int) -> Counter[str]:
    """Looks at one passage in `step`, and counts how many of those hold each sealed term."""
    some = select(passages.c.id).select_from(filed_passages).where(documents.c.library == library)
    query = select(passage_terms.c.terms).where(passage_terms.c.passage_id.in_(some.where(passages.c.id % step == 0)))
    return Counter(" ".join(connection.scalars(query)).replace("'", "").split())  # PostgreSQL quotes each


def rebuild(connection: Connection, *chosen: ColumnElement[bool]) -> None:
    """Makes the entries of the chosen passages again, or those of all passages."""
    held = select(passages.c.id).select_from(filed_passages.join(libraries)).where(*chosen)
    connection.execute(passage_terms.delete().where(passage_terms.c.passage_id.in_(held)))
    searched = passages.c["text", "inner_path", "headings", "table_header"]
    rows = held.add_columns(libraries.c.secret, documents.c.name, *searched).order_by(passages.c.id)
    for batch in connection.execute(rows.execution_options(yield_per=BATCH)).partitions():
        sealers = {row.secret: Sealer(row.secret) for row in batch}
        add(connection, [(key, sealers[secret].entry(*texts)) for key, secret, *texts in batch])
