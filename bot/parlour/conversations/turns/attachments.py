"""Turns what a member sent into a message for the model: files read, images scaled, speech transcribed."""

import asyncio
from contextlib import nullcontext
from dataclasses import dataclass, field

from parlour.config import Agent, Config
from parlour.conversations.question import Question, Upload
from parlour.documents import MAX_FILE_BYTES, Page, kind_of, read_document, scale_image
from parlour.errors import InputError, ProviderError
from parlour.i18n import _
from parlour.messages import File, Message, estimate_tokens
from parlour.providers import Providers
from parlour.retrieval import Library
from parlour.storage import Database, files
from parlour.usage import Meter, Usage

MAX_UPLOADS = 10
LARGE_BYTES = 1 << 20
INLINE_SHARE = 0.5  # of the window; a document past it is searched, which leaves room for talking about it


@dataclass(frozen=True)
class Readers:
    """What reading a member's files needs."""

    config: Config
    database: Database
    providers: Providers
    library: Library
    large_download: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Several at once would crowd everyone's answers off the event loop."""


@dataclass
class Prepared:
    """One question, ready to be stored."""

    text: str
    event_id: int | None = None
    context: list[str] = field(default_factory=list)
    images: list[File] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    long_documents: dict[str, list[Page]] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.text or self.context or self.images)

    @property
    def subject(self) -> str:
        return self.text or ", ".join(file.name for file in self.files) or " ".join(self.context)

    def message(self) -> Message:
        notes = [f"[Left out: {reason}]" for reason in self.left_out]
        return Message("user", self.text, "\n\n".join(self.context + notes), tuple(self.images))


class Intake:
    """Serves one turn, whose questions share the window and the member's storage."""

    def __init__(self, readers: Readers, agent: Agent, user_id: int, meter: Meter) -> None:
        self._readers, self._agent, self._author, self._meter = readers, agent, str(user_id), meter
        self._inline_tokens = int(agent.conversation_max_tokens * INLINE_SHARE)
        self._stored_bytes: int | None = None

    async def prepare(self, question: Question, with_quote: bool) -> Prepared:
        prepared = Prepared(question.text, question.event_id)
        parts = [question]
        if question.quote and with_quote:
            quoted = question.quote.content
            lines = "\n".join([quoted.text, *quoted.extras]).strip().splitlines()
            prepared.context.append("\n> ".join([f"In reply to this message from {question.quote.author}:", *lines]))
            parts.append(quoted)
        prepared.context += question.extras
        prepared.left_out += [reason for part in parts for reason in part.left_out]

        if uploads := [upload for part in parts for upload in part.uploads]:
            if self._stored_bytes is None:
                self._stored_bytes = await self._readers.database.read(files.bytes_used, self._author)
            for part in await asyncio.gather(*map(self._take, range(len(uploads)), uploads)):
                prepared.text = "\n".join(filter(None, [prepared.text, part.text]))
                prepared.context += part.context
                prepared.images += part.images
                prepared.files += part.files
                prepared.long_documents |= part.long_documents
                prepared.left_out += part.left_out
        return prepared

    async def _take(self, index: int, upload: Upload) -> Prepared:
        part = Prepared("")
        try:
            kind = self._accept(index, upload)
            async with self._readers.large_download if upload.size > LARGE_BYTES else nullcontext():
                file = File(upload.name, upload.media_type, await upload.read())
            if kind == "image":
                part.images.append(await scale_image(file))
            elif kind == "audio":
                part.text = await self._transcribe(file)
            else:
                self._add_document(part, file.name, await read_document(file))
            part.files.append(file)
        except (InputError, ProviderError) as error:
            reason = str(error)
            part.left_out.append(reason if upload.name in reason else f"{upload.name}: {reason}")
        return part

    def _accept(self, index: int, upload: Upload) -> str:
        """Refuses what it can before a byte is downloaded."""
        kind, megabytes = (
            kind_of(upload.name, upload.media_type),
            self._readers.config.file.limits.user_storage_megabytes,
        )
        if index >= MAX_UPLOADS:
            raise InputError(_("I take at most {count} files with one question.", count=MAX_UPLOADS))
        if kind is None:
            raise InputError(_("I can read images, text, PDF and Word files and voice messages, but not this kind."))
        if upload.size > MAX_FILE_BYTES:
            raise InputError(_("It is larger than the limit of {size} MB.", size=MAX_FILE_BYTES >> 20))
        if kind == "audio" and not self._readers.providers.transcription_model(self._agent.provider):
            raise InputError(_("This agent's provider cannot transcribe speech. Please type it instead."))
        stored = (self._stored_bytes or 0) + upload.size
        if megabytes is not None and stored > megabytes << 20:
            raise InputError(_("Your {size} MB of storage are full. Delete conversations in /history.", size=megabytes))
        self._stored_bytes = stored
        return kind

    async def _transcribe(self, audio: File) -> str:
        providers, provider = self._readers.providers, self._agent.provider
        async with self._meter(provider, providers.transcription_model(provider) or "", Usage(extra_calls=1)) as charge:
            charge.used = Usage(extra_calls=1)
            text = (await providers.transcribe(provider, audio)).strip()
        if not text:
            raise InputError(_("I could not make out any words in it."))
        return text

    def _add_document(self, part: Prepared, name: str, pages: list[Page]) -> None:
        fits = (
            sum(len(page.text) for page in pages) < self._inline_tokens * 8
        )  # spares joining a huge one to measure it
        text = "\n\n".join(f"[Page {p.number}]\n{p.text}" if p.number else p.text for p in pages) if fits else ""
        if fits and (tokens := estimate_tokens(text)) <= self._inline_tokens:
            self._inline_tokens -= tokens
            part.context.append(f"[File: {name}]\n{text}\n[End of {name}]")
        else:
            part.long_documents[name] = pages
            part.context.append(f"[File: {name}. It is too long to show whole; search_documents finds passages in it.]")
