import os
import uuid

import pytest
import sqlalchemy
from hypothesis import settings

from parlour.storage import Database
from tests.rig.stage import Stage

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    """No test can reach a real provider, or the developer's own .env and database."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI_", "AZURE_", "DISCORD_"))}
    kept = {k: v for k, v in kept.items() if k not in ("CONFIG_PATH", "DATABASE_URL")}
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(kept | {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1"})
    monkeypatch.chdir(tmp_path)
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def postgres_url():
    """A new, empty database on the server that TEST_DATABASE_URL names."""
    url = sqlalchemy.make_url(os.environ["TEST_DATABASE_URL"]).set(drivername="postgresql+psycopg")
    server, name = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT"), f"test_{uuid.uuid4().hex}"
    with server.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name} ENCODING 'UTF8' TEMPLATE template0")
        yield url.set(drivername="postgresql", database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    server.dispose()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def database_url(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return f"sqlite:///{tmp_path / 'storage' / 'parlour.db'}"


@pytest.fixture
def database(database_url):
    database = Database(database_url)
    yield database
    database.close()


@pytest.fixture
async def model(monkeypatch):
    """The scripted model, on a socket, standing in for the provider `openai`."""
    async with Stage([]) as stage:
        monkeypatch.setenv("OPENAI_BASE_URL", stage.model_url)
        monkeypatch.setenv("OPENAI_API_KEY", stage.environment()["OPENAI_API_KEY"])
        stage.model.url = stage.model_url
        yield stage.model
