"""Translates what Parlour says into the language of the member it is serving."""

from contextvars import ContextVar
from functools import cache
from pathlib import Path

CATALOGUES = Path(__file__).with_name("locale")
LANGUAGES = ("de", "es", "ja")

locale: ContextVar[str] = ContextVar("locale", default="en")
"""A Discord locale such as `es-419`. Each event runs in a task of its own, which sets this once."""


def source(language: str) -> bytes:
    return (CATALOGUES / f"{language}.po").read_bytes()


@cache
def catalogue(language: str) -> dict[str, str]:
    if language not in LANGUAGES:
        return {}

    import polib

    return {entry.msgid: entry.msgstr for entry in polib.pofile(source(language).decode()).translated_entries()}


def translate(text: str, into: str) -> str:
    return catalogue(into.partition("-")[0]).get(text, text)


def _(text: str, /, **values: object) -> str:
    """`text` in the current locale, with its `{fields}` filled in. Pass a literal, so that it can be extracted."""
    return translate(text, locale.get()).format(**values)


def N_(text: str) -> str:
    """Marks a constant for extraction. Translate it with `_` where it is shown."""
    return text
