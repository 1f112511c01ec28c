import re
from datetime import datetime
from pathlib import Path
from string import Formatter
from zoneinfo import ZoneInfo

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po

from parlour import i18n
from parlour.clock.parsing.phrases import read_phrase

SOURCE = Path(i18n.__file__).parent


def fields(text):
    return sorted(name for _text, name, _spec, _conversion in Formatter().parse(text) if name)


def commands(text):
    return set(re.findall(r"(?<![\w/:.])/[a-z]+", text, re.ASCII))


def forms(message):
    """A text alone, or its singular and plural."""
    return (message,) if isinstance(message, str) else tuple(filter(None, message))


@pytest.fixture(scope="module")
def said():
    return {forms(message) for _file, _line, message, _comments, _context in extract_from_dir(SOURCE)}


@pytest.mark.parametrize("language", i18n.LANGUAGES)
def test_a_catalogue_translates_exactly_what_the_code_says(said, language):
    with (i18n.CATALOGUES / f"{language}.po").open("rb") as file:
        catalogue = read_po(file)
    translations = {forms(message.id): forms(message.string) for message in catalogue if message.id}
    assert translations.keys() == said
    for originals, translated in translations.items():
        assert len(translated) == min(len(originals), catalogue.num_plurals), originals
        for original, translation in zip(reversed(originals), reversed(translated), strict=False):
            assert translation, original
            assert fields(translation) == fields(original), original
            assert commands(translation) >= commands(original), original
    assert "machine-translated" in catalogue.header_comment.lower()


def test_no_text_is_said_only_inside_an_f_string(said):
    """Before Python 3.12, Babel does not find it there."""
    source = "".join(path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.py"))
    assert {(text,) for text in re.findall(r"\{_\('([^']+)'", source)} <= said


@pytest.mark.parametrize(
    ("language", "count", "word"), [("en", 1, "1 message "), ("en", 2, "2 messages"), ("de", 1, "1 Nachricht ")]
)
def test_a_count_gets_the_form_that_suits_it(language, count, word):
    token = i18n.locale.set(language)
    text = i18n.ngettext(
        "You have reached the limit of {count} message a minute. It resets within a minute.",
        "You have reached the limit of {count} messages a minute. It resets within a minute.",
        count,
    )
    i18n.locale.reset(token)
    assert word in text
    assert i18n.in_english(text).startswith(f"You have reached the limit of {count} message")


@pytest.mark.parametrize("language", i18n.LANGUAGES)
@pytest.mark.parametrize(
    "hint", ["Such as: in 20 minutes, tomorrow 9am, every Monday 18:00", "Such as: every day 9am, every Monday 18:00"]
)
def test_translated_examples_of_times_mean_what_the_english_ones_do(hint, language):
    zone = ZoneInfo("Europe/Berlin")
    now = datetime(2027, 1, 2, 12, tzinfo=zone).timestamp()

    def times(language):
        _lead_in, examples = re.split("[:：]", i18n.translate(hint, language), maxsplit=1)
        return [read_phrase(example, zone, now, language) for example in re.split("[,、]", examples)]

    assert i18n.translate(hint, language) != hint
    assert times(language) == times("en")
