"""The reference says what the code does, and the manual's links lead somewhere."""

import re
from pathlib import Path

import pytest

from parlour.config.agents import AgentEntry, Defaults
from parlour.config.schema import ConfigFile
from tests import reference

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "storage/README.md"]
PARTS = [ConfigFile, Defaults, AgentEntry, *(part for _key, _heading, part in reference.sections())]


async def test_the_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == await reference.render(), "Run python -m tests.reference"


@pytest.mark.parametrize("part", PARTS)
def test_every_key_of_the_config_has_a_meaning(part):
    assert [name for name, field in part.model_fields.items() if not field.description] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
