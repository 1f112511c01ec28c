"""Whatever the project's own parsers are fed, they give a result or a ParlourError.

The Markdown splitter, providers' streams and searches are fuzzed beside their other tests.
"""

import itertools
import json
from contextlib import suppress

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from parlour.admin.transfer import AgentFile
from parlour.config import Strict, load_config, parse, schema
from parlour.documents.html import read_html
from parlour.errors import ParlourError
from parlour.policy.agent_definition import Definition
from parlour.providers.faults.failures import diagnose
from parlour.storage.search.words import fold, words
from parlour.storage.user_files import codec, exporting, importing

fuzz = settings(max_examples=200, suppress_health_check=list(HealthCheck))
ODD = st.sampled_from(["", " ", "\0", "\ud83d", "../x", "prompt.txt", "a" * 300, "1", "user", "system", "local"])
TEXT = ODD | st.text(max_size=12)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | TEXT


def documents(*keys):
    """JSON whose objects use real keys, so that it gets past the first check."""
    return st.recursive(
        SCALARS,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(keys) | TEXT, inner, max_size=4),
        max_leaves=8,
    )


def shaped(model, **required):
    values = documents(*(key for part in Strict.__subclasses__() for key in part.json_keys()))
    extra = st.dictionaries(st.sampled_from(model.json_keys()), values, max_size=2)
    return st.builds(dict.__or__, st.fixed_dictionaries(required), extra)


@fuzz
@given(shaped(schema.ConfigFile, models=st.dictionaries(TEXT, shaped(schema.AgentEntry, agent_file=ODD), max_size=2)))
def test_a_config(tmp_path, document):
    (tmp_path / "prompt.txt").write_text("Be kind.")
    (path := tmp_path / "config.json").write_text(json.dumps(document))
    try:
        assert load_config(path).default_agent.id
    except ParlourError as error:
        assert str(path) in str(error)


@fuzz
@given(shaped(AgentFile, name=TEXT))
def test_an_exported_agent(document):
    with suppress(ParlourError):
        definition = Definition.of(**parse(AgentFile, json.dumps(document), "The file").as_json())
        assert Definition.model_validate_json(json.dumps(definition.as_json())) == definition


USERS = itertools.count()
MESSAGES = st.lists(st.fixed_dictionaries({"role": st.sampled_from(codec.ROLES), "content": TEXT}), max_size=3)
FIELDS = st.dictionaries(st.sampled_from(["conversationId", "name", "timestamp", "messages", "x"]), documents("role"))
CONVERSATIONS = st.builds(dict.__or__, st.fixed_dictionaries({"messages": MESSAGES}), FIELDS)


@fuzz
@given(st.lists(CONVERSATIONS, max_size=3))
async def test_a_user_file(database, tmp_path, entries):
    user = str(next(USERS))
    (path := tmp_path / "ada.json").write_text(json.dumps({"conversations": entries}))
    try:
        added = await importing.add(database, user, codec.read(path))
    except ParlourError as error:
        assert str(path) in str(error)
    else:
        path.write_bytes(codec.encode(await database.read(exporting.document, user, lambda _c, prompt: prompt)))
        assert len(codec.read(path)["conversations"]) == added


@fuzz
@given(st.binary(max_size=60))
def test_a_user_file_that_is_not_json(tmp_path, data):
    (path := tmp_path / "ada.json").write_bytes(b'{"conversations": [' + data)
    try:
        assert isinstance(codec.read(path)["conversations"], list)
    except ParlourError as error:
        assert str(path) in str(error)


@fuzz
@given(st.lists(TEXT | st.sampled_from(["<p>", "</pre>", "<pre>", "<![", "<!--", "&#x", "<td", "<script>", "<?", ">"])))
def test_a_web_page(pieces):
    assert read_html("Start <br>" + "".join(pieces)).startswith("Start")


@fuzz
@given(st.text())
def test_words(text):
    assert all(word and word == word.strip() and word in fold(text) for word in words(text))


@fuzz
@given(documents("error", "message", "code", "type", "param", "detail"), st.sampled_from([0, 400, 404, 429, 500]), TEXT)
def test_a_providers_error(body, status, retry_after):
    assert str(diagnose(body, status, retry_after).explain("somewhere", "some-model"))
