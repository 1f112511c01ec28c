import re

import pytest

from parlour.config import Config
from parlour.config.schema import ConfigFile
from parlour.engine import Engine
from parlour.engine.prompt import Material, build_prompt
from parlour.errors import ProviderError
from parlour.messages import File, Message, ToolSpec
from parlour.providers import Model, Providers, Request, endpoints
from parlour.providers.faults import retries
from tests.rig.model_server import Reply

LOOKUP = ToolSpec("lookup", "Look something up.", {"type": "object", "properties": {"n": {"type": "integer"}}})
IMAGE = File("cat.png", "image/png", b"\x89PNG")
both_apis = pytest.mark.parametrize("api", ["chat", "responses"])
role_apis = pytest.mark.parametrize("api", ["chat", "responses", "messages"])


class Caller:
    """Providers under one config, with short ways to call them."""

    def __init__(self, folder, overrides=None, **file):
        self.config = Config(folder / "config.json", ConfigFile.model_validate(file))
        self.warnings = []
        self.providers = Providers(self.config, overrides, self.warnings.append)

    def agent(self, **settings):
        return self.config.new_agent(id="tester", **settings)

    def request(self, *messages, tools=(), may_call=True, user="", **settings):
        agent = self.agent(**settings)
        prompt = build_prompt(Material(agent, []), 0, as_script=self.providers.takes_script(agent))
        messages = messages or [Message("user", "Hello")]
        return Request(agent, Model.of(agent), messages, tools, may_call, user, prompt.instructions)

    async def outputs(self, *messages, **settings):
        return [output async for output in self.providers.stream(self.request(*messages, **settings))]

    async def reply(self, *messages, **settings):
        *outputs, reply = await self.outputs(*messages, **settings)
        assert reply.message.text == "".join(output for output in outputs if isinstance(output, str))
        return reply

    async def turn(self, history, *, briefing=None, **settings):
        """The events of a whole turn, as the engine runs it."""
        options = {"briefing": briefing} if briefing else {}
        return [event async for event in Engine(self.providers).run(self.agent(**settings), history, **options)]

    async def error(self, *messages, **settings):
        with pytest.raises(ProviderError) as raised:
            await self.outputs(*messages, **settings)
        return raised.value


@pytest.fixture
async def configured(tmp_path, monkeypatch):
    monkeypatch.setattr(retries, "RETRY_SECONDS", (0.001,) * len(retries.RETRY_SECONDS))
    callers = []

    def make(**file):
        callers.append(Caller(tmp_path, **file))
        return callers[-1]

    yield make
    for caller in callers:
        await caller.providers.close()


@pytest.fixture
def caller(model, configured):
    return configured()


@pytest.fixture
def official(monkeypatch):
    """Makes the scripted model's address count as OpenAI's own."""
    monkeypatch.setattr(endpoints, "OPENAI_HOSTS", re.compile(r"127\.0\.0\.1"))


def in_turn(*replies):
    """A script that gives these replies in order, and the last from then on."""
    queue = list(replies)
    return lambda call: queue.pop(0) if len(queue) > 1 else queue[0]


def refusal(status, message="", **fields):
    return Reply(error=(status, {"message": message} | fields))


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}
