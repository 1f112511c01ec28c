"""The tables behind document retrieval and full-text search."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    event,
)
from sqlalchemy.types import UserDefinedType

from parlour.storage.privacy.ownership import By, belongs_to
from parlour.storage.tables import BY_OWNER, RowId, child_of, metadata

SKETCH = tuple(f"sketch_{number}" for number in range(16))


class TsVector(UserDefinedType[str]):
    """PostgreSQL's type for a set of terms. Declared here, so that a bot on SQLite need not import that dialect."""

    cache_ok = True

    def get_col_spec(self, **_options: Any) -> str:
        return "tsvector"


message_words = Table(
    "message_words",
    metadata,
    child_of("messages", "message_id", primary_key=True, autoincrement=False),
    Column("owner", Text, nullable=False),
    *(Column(name, BigInteger, nullable=False) for name in SKETCH),  # together, a Bloom filter of `words`
    Column("words", Text, nullable=False),
    Index("message_words_by_owner", "owner", "message_id", *SKETCH),
    info=belongs_to(parent="message_id", exported=False),
)

message_blocks = Table(
    "message_blocks",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("after_id", RowId, nullable=False),  # it holds its owner's messages above this id, up to `last_id`
    Column("last_id", RowId, nullable=False),
    Column("size", Integer, nullable=False),
    Column("distances", LargeBinary, nullable=False),  # of each message's id from `last_id`
    Column("lengths", LargeBinary, nullable=False),
    Index("message_blocks_by_owner", "owner", "last_id", "after_id"),
    sqlite_autoincrement=True,
    info=belongs_to(member=BY_OWNER, exported=False, batch=1),
)
message_blocks.add_is_dependent_on(message_words)  # its trigger is on that table

block_bits = Table(
    "block_bits",
    metadata,
    child_of("message_blocks", "block_id", primary_key=True),
    Column("bit", Integer, primary_key=True),
    Column("holders", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
    info=belongs_to(parent="block_id", exported=False, batch=1000),
)

_DELETE_BLOCK = """
    DELETE FROM message_blocks WHERE owner = old.owner AND last_id >= old.message_id AND after_id < old.message_id;
"""
_BLOCK_TRIGGER = {
    "sqlite": (f"CREATE TRIGGER message_removed AFTER DELETE ON message_words BEGIN {_DELETE_BLOCK} END",),
    "postgresql": (
        "CREATE FUNCTION delete_block() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$BEGIN {_DELETE_BLOCK} RETURN NULL; END$$",
        "CREATE TRIGGER message_removed AFTER DELETE ON message_words FOR EACH ROW EXECUTE FUNCTION delete_block()",
    ),
}


@event.listens_for(message_blocks, "after_create")
def _create_block_trigger(_table: Table, connection: Connection, **_options: Any) -> None:
    for statement in _BLOCK_TRIGGER[connection.dialect.name]:
        connection.exec_driver_sql(statement)


libraries = Table(
    "libraries",
    metadata,
    Column("name", Text, primary_key=True),
    Column("secret", LargeBinary, nullable=False),  # its terms are hashed with this
    Column("has_removals", Boolean, nullable=False),  # since the index was last merged
    info=belongs_to(server=By("name", "guild:{}:*")),
)

documents = Table(
    "documents",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("library", Text, ForeignKey("libraries.name", ondelete="CASCADE"), nullable=False),
    Column("name", Text, nullable=False),
    Column("pages", Integer, nullable=False),
    Column("passages", Integer, nullable=False),
    Column("stamp", Text, nullable=False),  # where it came from: one version of a file, or the member who sent it
    Column("hidden_at", Double),  # set while it is being written or removed, which takes many transactions
    Column("layout", Integer),  # which way of splitting made its passages; the first had no number
    Index("documents_by_name", "library", "name"),
    sqlite_autoincrement=True,
    info=belongs_to(parent="library", member=By("stamp", "user:{}"), exported=False),
)

# A page's passages, joined in the order of their ids, are its whole text.
passages = Table(
    "passages",
    metadata,
    Column("id", RowId, primary_key=True),
    child_of("documents", "document_id", index=True),
    Column("page", Integer),
    Column("text", Text, nullable=False),
    Column("inner_path", Text),  # the file inside an archive that it is from
    Column("headings", Text),  # one a line, the outermost first
    Column("anchor", Text),
    Column("table_header", Text),  # set when it starts in the middle of a table
    sqlite_autoincrement=True,
    info=belongs_to(parent="document_id", exported=False, batch=32),
)

filed_passages = passages.join(documents)

passage_vectors = Table(
    "passage_vectors",
    metadata,
    child_of("passages", "passage_id", primary_key=True, autoincrement=False),
    Column("model", Text, nullable=False),
    Column("signs", LargeBinary, nullable=False),  # one bit a dimension
    Column("vector", LargeBinary, nullable=False),
    info=belongs_to(parent="passage_id", exported=False),
)

passage_terms = Table(
    "passage_terms",
    metadata,
    child_of("passages", "passage_id", primary_key=True, autoincrement=False),
    Column("terms", Text().with_variant(TsVector(), "postgresql"), nullable=False),
    info=belongs_to(parent="passage_id", exported=False),
)

_TERM_INDEX = {
    "sqlite": (
        """CREATE VIRTUAL TABLE passage_index USING fts5(
            terms, content=passage_terms, content_rowid=passage_id, tokenize=ascii, detail=none, columnsize=0
        )""",
        # FTS5 merges a fixed number of pages at a time. Small pages keep the writer's wait short.
        "INSERT INTO passage_index (passage_index, rank) VALUES ('pgsz', 1000)",
        """CREATE TRIGGER passage_added AFTER INSERT ON passage_terms BEGIN
            INSERT INTO passage_index (rowid, terms) VALUES (new.passage_id, new.terms);
        END""",
        """CREATE TRIGGER passage_removed AFTER DELETE ON passage_terms BEGIN
            INSERT INTO passage_index (passage_index, rowid, terms) VALUES ('delete', old.passage_id, old.terms);
        END""",
    ),
    # Every look-up reads the whole pending list, so it is kept short.
    "postgresql": ("CREATE INDEX passage_index ON passage_terms USING gin (terms) WITH (gin_pending_list_limit=256)",),
}


@event.listens_for(passage_terms, "after_create")
def _create_term_index(_table: Table, connection: Connection, **_options: Any) -> None:
    for statement in _TERM_INDEX[connection.dialect.name]:
        connection.exec_driver_sql(statement)
