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


def catalogue(locale_name: str) -> gettext.NullTranslations:
    language = locale_name.partition("-")[0]
    if language not in LANGUAGES:
        return gettext.NullTranslations()
    return _compiled(language)


@cache
def _compiled(language: str) -> gettext.GNUTranslations:
    import polib

    compiled = polib.pofile(source(language).decode()).to_binary()
    return gettext.GNUTranslations(io.BytesIO(compiled))


def translate(text: str, into: str) -> str:
    if not text:  # gettext keeps the catalogue's header under the empty text
        return text
    return catalogue(into).gettext(text)


def _(text: str, /, **values: object) -> str:
    """`text` in the current locale, with its `{fields}` filled in. Pass a literal, so that it can be extracted."""
    return translate(text, locale.get()).format(**values)


def ngettext(singular: str, plural: str, count: int, /, **values: object) -> str:
    """Like `_`, in the form that suits `count`. The text may use `{count}`."""
    return catalogue(locale.get()).ngettext(singular, plural, count).format(count=count, **values)


def N_(text: str) -> str:
    """Marks a constant for extraction. Translate it with `_` where it is shown."""
    return text
