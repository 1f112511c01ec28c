"""A recording that is not the asker's own voice message is read like a document: its transcript."""

from parlour.conversations.question import Upload
from parlour.documents import kind_of
from parlour.messages import File

SUFFIX = ".txt"


def transcript_of(recording: str, words: str) -> Upload:
    data = f"Transcript of the recording {recording}:\n\n{words}".encode(errors="replace")
    return Upload.of(File(recording + SUFFIX, "text/plain", data))


def name_as_sent(name: str) -> str:
    """The member knows a transcript by its recording's name."""
    recording = name.removesuffix(SUFFIX)
    return recording if kind_of(recording, None) == "audio" else name
