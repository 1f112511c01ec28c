import re
from pathlib import Path
from string import Formatter

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po

from parlour import i18n

SOURCE = Path(i18n.__file__).parent


def fields(text):
    return sorted(name for _text, name, _spec, _conversion in Formatter().parse(text) if name)


def commands(text):
    return set(re.findall(r"(?<![\w/:.])/[a-z]+", text, re.ASCII))


@pytest.fixture(scope="module")
def said():
    return {message for _file, _line, message, _comments, _context in extract_from_dir(SOURCE)}


@pytest.mark.parametrize("language", i18n.LANGUAGES)
def test_a_catalogue_translates_exactly_what_the_code_says(said, language):
    with (i18n.CATALOGUES / f"{language}.po").open("rb") as file:
        catalogue = read_po(file)
    translations = {message.id: message.string for message in catalogue if message.id}
    assert translations.keys() == said
    for original, translation in translations.items():
        assert translation, original
        assert fields(translation) == fields(original), original
        assert commands(translation) >= commands(original), original
    assert "machine-translated" in catalogue.header_comment.lower()
