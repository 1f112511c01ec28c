"""Translates what Parlour says into the language of the member it is serving."""

import gettext
import io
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
def catalogue(language: str) -> gettext.NullTranslations:
    if language not in LANGUAGES:
        return gettext.NullTranslations()

    from babel.messages.mofile import write_mo
    from babel.messages.pofile import read_po

    compiled = io.BytesIO()
    write_mo(compiled, read_po(io.BytesIO(source(language))))
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))


def translate(text: str, into: str) -> str:
    return catalogue(into.partition("-")[0]).gettext(text)


def _(text: str, /, **values: object) -> str:
    """`text` in the current locale, with its `{fields}` filled in. Pass a literal, so that it can be extracted."""
    return translate(text, locale.get()).format(**values)


def N_(text: str) -> str:
    """Marks a constant for extraction. Translate it with `_` where it is shown."""
    return text
