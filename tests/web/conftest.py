import pytest

from tests.bot.conftest import bot_database_url, stage  # noqa: F401
from tests.web.site import Site


@pytest.fixture
async def site():
    async with Site() as site:
        yield site


@pytest.fixture
async def other_site():
    """No test lists it in `allowHosts`."""
    async with Site() as site:
        yield site
