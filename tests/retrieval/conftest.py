import pytest

from parlour.config import Config
from parlour.config.schema import ConfigFile
from parlour.providers import Providers
from parlour.retrieval import Libraries


@pytest.fixture
async def new_library(database, tmp_path):
    opened = []

    def new_library(embeddings=None):
        config = Config(tmp_path / "config.json", ConfigFile(embeddings=embeddings and {"model": embeddings}))
        opened.append(Providers(config))
        return Libraries(config, database, opened[-1])

    yield new_library
    for providers in opened:
        await providers.close()


@pytest.fixture
def library(new_library):
    return new_library()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "handbook").mkdir()
    return tmp_path / "handbook"
