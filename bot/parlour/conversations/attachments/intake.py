"""Turns what someone sent into a message for the model: files and links read, images scaled, speech transcribed."""

import asyncio
import io
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import PurePosixPath
from typing import IO

from parlour.config import Agent, Config
from parlour.conversations.attachments.file_budget import image_mark, tokens_in_context, window_tokens
from parlour.conversations.attachments.recordings import transcript_of
from parlour.conversations.question import Link, Question, Upload
from parlour.conversations.turns.heading import is_scenario
from parlour.conversations.web.linked import ABOUT_PAGES, MAX_LINKS, fetch_link, links_of, too_many_links
from parlour.documents import kind_of, read_excerpt, size_limit
from parlour.documents.excerpts import LOG_END, Excerpt, fair_shares
from parlour.documents.kinds import is_log
from parlour.documents.limits import LARGE_BYTES, MAX_IMAGES, check_size, room_in_memory
from parlour.engine.transcribing import transcribe
from parlour.errors import InputError, ProviderError
from parlour.i18n import _
from parlour.links import is_link
from parlour.messages import File, Message
from parlour.providers import Providers
from parlour.storage import Database, files
from parlour.storage.db.sql import storable
from parlour.storage.files import NewFile, StoredFile
from parlour.usage import Meter
from parlour.web import Fetcher

MAX_UPLOADS = 10
INLINE_SHARE = 0.5  # of the window, which leaves room for talking about the files


@dataclass(frozen=True)
class Readers:
    """What reading someone's files needs."""

    config: Config
    database: Database
    providers: Providers


@dataclass
class Prepared:
    """One question, ready to be stored."""

    text: str
    event_id: int | None = None
    upload_count: int = 0
    """Of its own message. An edit that leaves fewer has removed a file."""
    chain_id: int | None = None
    context: list[str] = field(default_factory=list)
    images: list[File] = field(default_factory=list)
    files: list[NewFile] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    from_web: bool = False

    @property
    def is_empty(self) -> bool:
        return not (self.text or self.context or self.images)

    @property
    def has_documents(self) -> bool:
        return any(file.text_tokens for file in self.files)

    @property
    def subject(self) -> str:
        return self.text or ", ".join(file.name for file in self.files) or " ".join(self.context)

    def message(self) -> Message:
        notes = [f"[Left out: {reason}]" for reason in self.left_out]
        return Message("user", self.text, "\n\n".join(self.context + notes), tuple(self.images), from_web=self.from_web)


@dataclass
class _Received:
    """What came of one upload or link."""

    name: str
    is_document: bool = False
    is_link: bool = False
    file: NewFile | None = None
    recording: NewFile | None = None
    """The audio behind `file`, if that is a transcript."""
    speech: str = ""
    excerpt: Excerpt = field(default_factory=lambda: Excerpt("", 0))
    images: list[File] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


class Intake:
    """Serves one turn, whose questions share the window and the sender's storage. Close it once they are stored."""

    def __init__(
        self,
        readers: Readers,
        agent: Agent,
        author: str,
        meter: Meter,
        conversation_id: int | None,
        edited_id: int | None = None,
    ) -> None:
        """`edited_id` is the earlier version of the question. Its files keep their names, and their storage."""
        self._readers = readers
        self._agent = agent
        self._author = author
        self._meter = meter
        self._conversation_id = conversation_id
        self._edited_id = edited_id
        self._earlier_files: list[StoredFile] = []
        self._temporary_files = ExitStack()
        self._has_begun = False
        self._free_tokens = 0
        self._stored_bytes = 0
        self._taken_names: set[str] = set()

    def close(self) -> None:
        self._temporary_files.close()

    async def prepare(self, question: Question, with_quote: bool = True) -> Prepared:
        prepared = Prepared(question.text, question.event_id, len(question.uploads) - question.added_uploads)
        parts = [question]
        linking = [question]
        if question.quote and with_quote:
            quoted = question.quote.content
            marks_own = not is_scenario(self._agent, self._readers.providers)
            prepared.context.append(question.quote.block("In reply to", marks_own=marks_own))
            prepared.chain_id = question.quote.reply_to
            parts.append(quoted)
            if not question.quote.is_own:  # a page may have made the model write that link
                linking.append(quoted)
        prepared.context += question.extras
        prepared.left_out += [reason for part in parts for reason in part.left_out]
        if not question.takes_reading:
            return prepared
        uploads = [upload for part in parts for upload in part.uploads]
        links = self._links(linking, prepared)
        if uploads or links:
            await self._begin()
            arriving = [*map(self._receive, count(), uploads), *map(self._receive_link, links)]
            received = await asyncio.gather(*arriving, return_exceptions=True)
            self._add_all(prepared, [_unless_failed(each) for each in received])
        return prepared

    def _links(self, parts: list[Question], prepared: Prepared) -> list[Link]:
        links = links_of(parts, self._agent)
        if links and not self._agent.links and is_scenario(self._agent, self._readers.providers):
            if any(part.pictures for part in parts):
                prepared.left_out.append(_("an embedded picture or file. I read only what is attached."))
            return []
        prepared.left_out += too_many_links([link.shown for link in links])
        return links[:MAX_LINKS]

    async def _begin(self) -> None:
        """Looks up what only a question with files needs."""
        if self._has_begun:
            return
        self._has_begun = True
        database = self._readers.database
        self._free_tokens = int(await window_tokens(self._readers.providers, self._agent) * INLINE_SHARE)
        self._stored_bytes = await database.read(files.bytes_used, self._author)
        if self._conversation_id:
            self._taken_names = await database.read(files.names_in, self._conversation_id)
        if self._edited_id:
            self._earlier_files = await database.read(files.of_question, self._edited_id)

    async def _receive(self, index: int, upload: Upload) -> _Received:
        received = _Received(upload.name)
        try:
            kind = self._accept(index, upload)
            name = self._earlier_name(upload)
            if not name:
                self._take_storage(upload.size)
                name = self._free_name(upload.name) if kind == "document" else upload.name
            received.is_document = kind == "document"
            async with room_in_memory(upload.size):
                file = File(name, upload.media_type, await upload.read())
                if kind == "audio":
                    received.speech = await self._transcribe(file)
                else:
                    fragment = LOG_END if is_log(upload.name) else ""
                    received.excerpt, reading = await read_excerpt(
                        file, self._free_tokens, draw=True, fragment=fragment
                    )
                    received.images = reading.images
                    received.left_out = reading.left_out
                content = await self._set_aside(file.data)
            received.name = name
            received.file = NewFile(name, file.media_type, len(file.data), content, received.excerpt.file_tokens)
        except (InputError, ProviderError) as error:
            received.left_out.append(str(error))
        if received.speech and not upload.is_spoken:
            transcript = await self._receive(index, transcript_of(received.name, received.speech))
            return replace(transcript, recording=received.file)
        return received

    async def _receive_link(self, link: Link) -> _Received:
        """The page is named by its address."""
        received = _Received(link.shown, is_link=True)
        try:
            file = await fetch_link(Fetcher(self._readers.config.file.web.allow_hosts), link, self._agent)
            received.excerpt, reading = await read_excerpt(file, self._free_tokens, draw=True, fragment=file.fragment)
            self._take_storage(len(file.data))
        except InputError as error:
            return _Received(link.shown, left_out=[str(error)])
        received.images = reading.images
        received.left_out = reading.left_out
        if len(reading.images) == 1 and not received.excerpt.file_tokens:
            received.images = [replace(reading.images[0], name=link.shown)]
        if tokens := received.excerpt.file_tokens:
            received.name = self._free_name(file.name)
            content = await self._set_aside(file.data)
            received.file = NewFile(received.name, file.media_type, len(file.data), content, tokens)
        return received

    def _accept(self, index: int, upload: Upload) -> str:
        """Refuses what it can before a byte is downloaded."""
        kind = kind_of(upload.name, upload.media_type)
        if index >= MAX_UPLOADS:
            raise InputError(_("I take at most {count} files with one question.", count=MAX_UPLOADS))
        if kind is None:
            raise InputError(_("I can read images, documents, ZIP files and voice messages, but not this kind."))
        check_size(upload.size, size_limit(upload.name, upload.media_type))
        if kind == "audio" and not self._readers.providers.transcription_model(self._agent.provider):
            raise InputError(_("This agent's provider cannot transcribe speech. Please type it instead."))
        return kind

    def _earlier_name(self, upload: Upload) -> str:
        """Empty unless the question had this file before it was edited. The name may have got a number then."""
        stem = PurePosixPath(_tidy(upload.name)).stem
        for file in self._earlier_files:
            if (file.size, file.media_type) == (upload.size, upload.media_type) and _tidy(file.name).startswith(stem):
                self._earlier_files.remove(file)
                return file.name
        return ""

    def _take_storage(self, size: int) -> None:
        megabytes = self._readers.config.file.limits.user_storage_megabytes
        if megabytes is not None and self._stored_bytes + size > megabytes << 20:
            raise InputError(_("Your {size} MB of storage are full. Delete conversations in /history.", size=megabytes))
        self._stored_bytes += size

    def _free_name(self, wanted: str) -> str:
        """Discord calls every long paste message.txt, and the model must be able to tell them apart."""
        name = _tidy(wanted)
        suffix = "" if is_link(name) else PurePosixPath(name).suffix
        stem = name.removesuffix(suffix)
        numbers = count(2)
        while name in self._taken_names:
            name = f"{stem} ({next(numbers)}){suffix}"
        self._taken_names.add(name)
        return name

    async def _set_aside(self, data: bytes) -> IO[bytes]:
        """A large file waits on disk, in a file with no name, until its question is stored."""
        if len(data) <= LARGE_BYTES:
            return io.BytesIO(data)
        content = self._temporary_files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        await asyncio.to_thread(content.write, data)
        content.seek(0)
        return content

    async def _transcribe(self, audio: File) -> str:
        text = (await transcribe(self._readers.providers, self._meter, self._agent.provider, audio)).strip()
        if not text:
            raise InputError(_("I could not make out any words in it."))
        return text

    def _add_all(self, prepared: Prepared, received: list[_Received]) -> None:
        sample = "".join(each.excerpt.shown for each in received)
        if room := tokens_in_context(self._readers.providers, self._agent, sample):
            self._free_tokens = min(self._free_tokens, int(room * INLINE_SHARE))
        tokens = fair_shares([each.excerpt.file_tokens for each in received], self._free_tokens)
        images = fair_shares([len(each.images) for each in received], MAX_IMAGES)
        self._free_tokens -= sum(tokens)
        if any(each.is_link and each.file for each in received):
            prepared.from_web = True
            prepared.context.append(ABOUT_PAGES)
        for each, token_share, image_share in zip(received, tokens, images, strict=True):
            _add_text(prepared, each, token_share)
            _add_images(prepared, each, image_share)
            prepared.left_out += [f"{each.name}: {reason}" for reason in each.left_out]
            if each.recording:
                prepared.files.append(each.recording)
            is_whole_page = each.is_link and token_share >= each.excerpt.file_tokens  # the question holds all of it
            if each.file and not is_whole_page:
                prepared.files.append(each.file)


def _tidy(name: str) -> str:
    return " ".join(storable(name).split())


def _unless_failed(result: _Received | BaseException) -> _Received:
    """An error is raised only when every upload has ended, so that none goes on after the intake is closed."""
    if isinstance(result, BaseException):
        raise result
    return result


def _add_text(prepared: Prepared, received: _Received, tokens: int) -> None:
    prepared.text = "\n".join(filter(None, [prepared.text, received.speech]))
    if not received.excerpt.file_tokens:
        return
    excerpt = received.excerpt.shortened(tokens)
    prepared.context.append(excerpt.framed(received.name))
    if excerpt.is_log:
        received.left_out.append(_("It is too long to read whole. I read its start and its end, and search the rest."))
    elif excerpt.later:
        received.left_out.append(_("It is too long to read whole. I read its start, and where the link points."))
    elif not excerpt.is_whole:
        notice = _(
            "It is too long to read whole. I read its first {percent}%, and search the rest.", percent=excerpt.percent
        )
        received.left_out.append(notice)


def _add_images(prepared: Prepared, received: _Received, most: int) -> None:
    shown = received.images[:most]
    prepared.images += shown
    if (received.is_document or received.is_link) and shown:
        prepared.context.append("\n".join(image_mark(image) for image in shown))
    if dropped := received.images[most:]:
        names = "; ".join(image.name for image in dropped)
        reason = _("I look at no more than {count} images at once.", count=MAX_IMAGES)
        unseen = _("I did not see: {names}.", names=names)
        received.left_out.append(f"{reason} {unseen}")
