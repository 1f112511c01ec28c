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


class Translated(str):
    """A text in a member's language that can also be had in English, for the log and the operator."""

    english: str


def in_english(said: object) -> str:
    """A text or an error, whichever language it was made in."""
    if isinstance(said, BaseException) and len(said.args) == 1:
        said = said.args[0]
    return said.english if isinstance(said, Translated) else str(said)


def _(text: str, /, **values: object) -> str:
    """`text` in the current locale, with its `{fields}` filled in. Pass a literal, so that it can be extracted."""
    return _filled(translate(text, locale.get()), text, values)


def ngettext(singular: str, plural: str, count: int, /, **values: object) -> str:
    """Like `_`, in the form that suits `count`. The text may use `{count}`."""
    translation = catalogue(locale.get()).ngettext(singular, plural, count)
    return _filled(translation, singular if count == 1 else plural, values | {"count": count})


def _filled(translation: str, original: str, values: dict[str, object]) -> str:
    if translation is original:
        return original.format(**values)
    text = Translated(translation.format(**values))
    translated = {name: in_english(value) for name, value in values.items() if isinstance(value, str | BaseException)}
    text.english = original.format(**values | translated)
    return text


def N_(text: str) -> str:
    """Marks a constant for extraction. Translate it with `_` where it is shown."""
    return text
