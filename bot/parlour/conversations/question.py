"""A question as it arrives, before its files are read."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from parlour.messages import File, Origin


@dataclass(frozen=True, slots=True)
class Upload:
    """A file that has not been downloaded yet."""

    name: str
    media_type: str
    size: int
    read: Callable[[], Awaitable[bytes]]
    is_spoken: bool = False
    """Whether it is a voice message that the asker has just spoken, and so their question."""

    @classmethod
    def of(cls, file: File) -> "Upload":
        """For a file that is already in memory."""

        async def read() -> bytes:
            return file.data

        return cls(file.name, file.media_type, len(file.data), read)


@dataclass(frozen=True, slots=True)
class Link:
    """A page or a picture that has not been fetched yet."""

    shown: str
    """The address as the member knows it."""
    address: str
    """Where it is fetched from, which may be Discord's copy."""
    fragment: str = ""
    """What followed its #."""


@dataclass(frozen=True, slots=True)
class Question:
    """What a member sent."""

    text: str
    origin: Origin = Origin.COMMAND
    event_id: int | None = None
    """The Discord message that asks it."""
    uploads: tuple[Upload, ...] = ()
    extras: tuple[str, ...] = ()
    """What else the message carries, as text: a forward, a poll, a sticker, an embed."""
    left_out: tuple[str, ...] = ()
    """For the member: what could not be passed on, and why."""
    quote: "Quote | None" = None
    pictures: tuple[Link, ...] = ()
    """The GIFs and images that Discord shows in it without their being attached."""
    agent: str | None = None
    """The agent that it calls by name, or whose post it replies to."""
    added_uploads: int = 0
    """How many of its uploads come from other messages."""

    @property
    def takes_reading(self) -> bool:
        """Whether files or links may have to be downloaded before it can be answered."""
        if self.uploads or self.pictures or "://" in self.text:
            return True
        return self.quote is not None and self.quote.content.takes_reading

    @property
    def all_uploads(self) -> tuple[Upload, ...]:
        """Its own files, and those of the message that it replies to."""
        if self.quote:
            return self.uploads + self.quote.content.uploads
        return self.uploads

    def with_parts(self, others: Sequence["Question"]) -> "Question":
        """It also carries all that these do, except their text."""
        parts = [self, *others]
        return replace(
            self,
            extras=tuple(extra for part in parts for extra in part.extras),
            uploads=tuple(upload for part in parts for upload in part.uploads),
            added_uploads=self.added_uploads + sum(len(other.uploads) for other in others),
            pictures=tuple(picture for part in parts for picture in part.pictures),
            left_out=tuple(reason for part in parts for reason in part.left_out),
        )


@dataclass(frozen=True, slots=True)
class Quote:
    """The visible part of the message that a question replies to."""

    post_id: int
    author: str
    content: Question
    is_own: bool = False
    """Whether the bot wrote it."""
    reply_to: int | None = None
    """The message that it replies to, in turn."""
    links: tuple[str, ...] = ()
    """The addresses that its author wrote, if that is a member."""

    def block(self, lead: str, *, marks_own: bool = True) -> str:
        """For the model. `lead` begins the sentence that names the author."""
        author = self.author
        if self.is_own and marks_own:
            author = f"you ({author})"
        lines = "\n".join([self.content.text, *self.content.extras]).strip().splitlines()
        block = "\n> ".join([f"{lead} this message from {author}:", *lines])
        if self.links:  # the model may open no address that stands only in a quote, since a bot may have written it
            block += "\nIts links: " + " ".join(f"<{link}>" for link in self.links)
        return block
