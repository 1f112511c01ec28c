import gc
import logging
import os
import socket
import uuid
from urllib.parse import urlsplit

import pytest
import sqlalchemy
from hypothesis import settings

from parlour.config.providers import PRESETS
from parlour.discord.process.serving import YOUNG_OBJECTS
from parlour.storage import Database
from parlour.web import fetcher
from tests.rig.stage import Stage

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

OWN_PREFIXES = ("DISCORD_", "AZURE_", *(f"{name.upper()}_" for name in PRESETS))
LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "2130706433", "0x7f.1", "::ffff:127.0.0.1", "::ffff:7f00:1")
PROVIDER_HOSTS = {urlsplit(preset.url).hostname for preset in PRESETS.values() if preset.url.startswith("https")}


@pytest.hookimpl(optionalhook=True, wrapper=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since tests often wait for a timer or the disk."""
    cores = yield
    return cores + 1


def pytest_collection_finish():
    """The modules and the tests stay to the end, so the garbage collector need not look through them each time."""
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)


@pytest.fixture(scope="session")
def closed_address():
    """A loopback address that refuses every connection. Holding the port keeps other programs from taking it."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    """Fails a test that looks up a provider's own host, before anything is sent."""
    look_up = socket.getaddrinfo
    reached = []

    def guarded(host, *arguments, **options):
        if host in PROVIDER_HOSTS:
            reached.append(host)
            raise socket.gaierror(socket.EAI_NONAME, "Tests must not reach a real provider")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert not reached, "Give the provider a baseUrl on loopback."


@pytest.fixture(autouse=True)
def no_real_site(monkeypatch):
    """Fails a test in which the fetcher is about to look up anything but loopback."""
    look_up = fetcher.look_up
    reached = []

    async def guarded(url):
        if url.host not in LOOPBACK_HOSTS:
            reached.append(url.host)
            raise socket.gaierror(socket.EAI_NONAME, "Tests must not reach a real site")
        return await look_up(url)

    monkeypatch.setattr(fetcher, "look_up", guarded)
    yield
    assert not reached, "Serve it from tests/web/site.py."


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path, closed_address):
    """No test can use the developer's own keys, Ollama, .env or database."""
    before = dict(os.environ)
    for name in before:
        if name.startswith(OWN_PREFIXES) or name in ("CONFIG_PATH", "DATABASE_URL"):
            del os.environ[name]
    os.environ.update(OPENAI_BASE_URL=f"http://{closed_address}/v1", OLLAMA_HOST=closed_address)
    monkeypatch.chdir(tmp_path)
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(autouse=True)
def tool_log_level():
    """`--trace` silences this log for the rest of its process."""
    yield
    logging.getLogger("parlour.tools.calling").setLevel(logging.NOTSET)


@pytest.fixture
def postgres_url():
    """A new, empty database on the server that TEST_DATABASE_URL names."""
    url = sqlalchemy.make_url(os.environ["TEST_DATABASE_URL"]).set(drivername="postgresql+psycopg")
    server = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT")
    name = f"test_{uuid.uuid4().hex}"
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
