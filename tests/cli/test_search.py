import pytest
from click.testing import CliRunner

from parlour.cli.search import search
from parlour.errors import SetupError
from tests.api.home import with_handbook


@pytest.fixture(autouse=True)
def handbook():
    with_handbook()


def test_search_indexes_the_folder_and_shows_what_a_query_finds():
    done = CliRunner().invoke(search, ["--agent", "support", "When", "do", "you", "open?"])
    assert done.stdout == "[1] hours.md\n    The shop opens at nine.\n\n"
    assert "1 indexed" in done.stderr


def test_search_says_when_nothing_fits_or_the_agent_has_no_documents():
    assert "Nothing" in CliRunner().invoke(search, ["--agent", "support", "penguins"]).stdout
    with pytest.raises(SetupError, match='"poet" has no documents'):
        CliRunner().invoke(search, ["--agent", "poet", "open"], catch_exceptions=False)
