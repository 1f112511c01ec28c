import subprocess
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from parlour.config import Config, Price
from parlour.config.schema import ConfigFile
from parlour.providers import Prices, nanos
from parlour.providers.pricing import price_table
from parlour.providers.pricing.prices import ASSUMED
from parlour.usage import Usage

AZURE = "https://shop.openai.azure.com/openai/v1"
LOOPBACK = "http://localhost:11434/v1"
REMOTE = "https://models.example.com/v1"


@pytest.fixture
def prices_at(tmp_path, monkeypatch):
    """Prices for one provider, "it". The table is read in this process, which is quicker."""
    monkeypatch.setattr(price_table, "look_up", lambda models: [price_table.find(*model) for model in models])

    def make(url, **file):
        settings = ConfigFile.model_validate({"providers": {"it": {"baseUrl": url}}, **file})
        return Prices(Config(tmp_path / "config.json", settings))

    return make


async def test_the_config_comes_before_the_table_and_before_the_name_in_the_reply(prices_at):
    prices = prices_at(REMOTE, prices={"gpt-6-luna": {"input": 7}})
    assert await prices.rate("it", "gpt-6-luna", "gpt-6-sol") == Price(input=7)
    assert await prices.rate("it", "alias", "gpt-6-luna") == Price(input=7)


@pytest.mark.parametrize(
    ("url", "model"),
    [
        (AZURE, "prod-chat"),
        ("https://openrouter.ai/api/v1", "openrouter/auto"),
        ("https://openrouter.ai/api/v1", "openai/gpt-6-luna:nitro"),
        ("https://api.openai.com/v1", "ft:gpt-6-luna:shop::a1"),
        (REMOTE, "llama3.2"),
        ("http://8.8.8.8/v1", "llama3.2"),
        (LOOPBACK, "claude-not-yet-listed"),
        (LOOPBACK, "gpt-oss:120b-cloud"),
    ],
)
async def test_a_paid_model_with_no_known_price_gets_the_assumed_one(prices_at, url, model):
    assert await prices_at(url).rate("it", model) is ASSUMED


@pytest.mark.parametrize(
    "host", ["localhost", "127.0.0.1", "[::1]", "192.168.1.5", "10.0.0.2", "100.64.0.9", "ollama", "gpu.lan"]
)
@pytest.mark.parametrize("model", ["deepseek-r1:8b", "deepseek-r1", "openai/gpt-oss-120b", "mistral-small", "mine"])
async def test_a_model_on_the_private_network_is_free(prices_at, host, model):
    price = await prices_at(f"http://{host}:8000/v1").rate("it", model)
    assert nanos(price, Usage(1000, 1000, images=1, audio_seconds=60)) == 0


@pytest.mark.parametrize("url", [LOOPBACK, REMOTE])
@pytest.mark.parametrize(
    "model", ["gpt-6-luna", "anthropic/claude-sonnet-4-5", "models/gemini-2.5-flash", "deepseek-chat"]
)
async def test_a_paid_model_has_its_listed_price_behind_any_proxy(prices_at, url, model):
    price = await prices_at(url).rate("it", model)
    assert 0 < price.input < ASSUMED.input


async def test_azure_is_never_free_even_at_a_private_address(tmp_path):
    file = ConfigFile.model_validate({"providers": {"azureai": {"baseUrl": "http://10.0.0.2"}}})
    assert await Prices(Config(tmp_path / "config.json", file)).rate("azureai", "prod-chat") is ASSUMED


@pytest.mark.parametrize("url", [AZURE, LOOPBACK])
async def test_an_alias_is_priced_and_then_reserved_by_the_dearest_name_in_its_replies(prices_at, url):
    prices = prices_at(url)
    for served in ("gpt-6-sol", "gpt-6-luna"):
        prices.note_reply("it", "alias", served, None)
        assert await prices.rate("it", "alias", served) == await prices.rate("it", served)
    assert prices.current("it", "alias") == prices.current("it", "gpt-6-sol")
    assert not prices.assumed


async def test_a_private_server_that_reports_a_cost_is_no_longer_taken_to_be_free(prices_at):
    prices = prices_at(LOOPBACK)
    prices.note_reply("it", "alias", "alias", 0.02)
    assert prices.current("it", "alias") is ASSUMED


async def test_a_long_prompt_pays_the_higher_rate_for_all_its_tokens(prices_at):
    price = await prices_at(REMOTE).rate("it", "gpt-6-sol")
    above = price.long_prompt.above
    assert nanos(price, Usage(above + 1)) > 1.9 * nanos(price, Usage(above))


async def test_the_peak_rate_is_charged_at_any_hour(prices_at):
    price = await prices_at("https://api.deepseek.com/v1").rate("it", "deepseek-v4-pro")
    usage = genai_prices.Usage(output_tokens=10**6)
    hours = [datetime.now(UTC).replace(hour=hour) for hour in range(24)]
    costs = [genai_prices.calc_price(usage, "deepseek-v4-pro", genai_request_timestamp=at).total_price for at in hours]
    assert price.output == float(max(costs)) > min(costs)


async def test_audio_is_priced_by_the_minute_and_each_hosted_tool_by_its_own_price(prices_at):
    prices = prices_at("https://api.openai.com/v1")
    assert nanos(await prices.rate("it", "whisper-1"), Usage(audio_seconds=600)) == 60_000_000
    price = await prices.rate("it", "gpt-6-luna")
    costs = [nanos(price, usage) / 1e9 for usage in (Usage(searches=1), Usage(code_sessions=1), Usage(images=1))]
    assert costs == [0.01, 0.03, 0.25]


def test_each_kind_of_token_is_charged_once_at_its_own_rate():
    usage = Usage(input=1000, output=10, cached=600, cache_written=300)
    assert nanos(Price(input=1, output=5, cached=0.1, cache_write=1.25), usage) == 585_000
    assert nanos(Price(input=1, output=5), usage) == 1_050_000


async def test_the_review_gives_a_line_that_the_config_accepts(prices_at, tmp_path):
    prices = prices_at(REMOTE)
    file = ConfigFile.model_validate(
        {"defaults": {"provider": "it"}, "admins": {"models": ["prod-chat", "gpt-6-luna"]}}
    )
    [note] = await prices.review(Config(tmp_path / "config.json", file))
    assert "prod-chat" in ConfigFile.model_validate_json("{" + note[note.index('"prices"') :] + "}").prices


async def test_when_the_table_cannot_be_read_the_price_is_assumed_until_it_can(prices_at, monkeypatch):
    def fail(models):
        raise subprocess.TimeoutExpired("python", 1)

    prices = prices_at(REMOTE)
    with monkeypatch.context() as patch:
        patch.setattr(price_table, "look_up", fail)
        assert await prices.rate("it", "gpt-6-luna") is ASSUMED
    assert await prices.rate("it", "gpt-6-luna") is not ASSUMED


def test_every_entry_of_the_table_makes_a_valid_price():
    names = {model.id for provider in get_snapshot().providers for model in provider.models}
    entries = [entry for name in names if (entry := price_table.find("https://openrouter.ai/api/v1", name))]
    assert len([Price(**entry) for entry in entries]) > 500
