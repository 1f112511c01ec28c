"""The bot's log, which holds ids and never text or keys, whichever library writes to it."""

import logging
from numbers import Number

from parlour.errors import outline


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname:<7} {_words(record)}"
        error = record.exc_info[1] if record.exc_info else None
        return f"{line}\n{outline(error)}" if error else line


def _is_own(record: logging.LogRecord) -> bool:
    """Parlour's, or that of one of the operator's `toolModules`."""
    return record.name.startswith("parlour")


def _words(record: logging.LogRecord) -> str:
    if _is_own(record):
        return record.getMessage()
    if record.name.startswith("discord."):  # its sentences are constants, and only their arguments can quote anyone
        arguments = tuple(argument if isinstance(argument, Number) else "…" for argument in record.args or ())
        return f"discord.py: {str(record.msg) % arguments if arguments else record.msg}"
    return f"{record.name} reported a problem at {record.filename}:{record.lineno}"


def start() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    # A filter as well as levels, since OPENAI_LOG lowers the SDK's own.
    handler.addFilter(lambda record: _is_own(record) or record.levelno >= logging.WARNING)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("parlour").setLevel(logging.INFO)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # a record that cannot be written would be printed with its arguments
