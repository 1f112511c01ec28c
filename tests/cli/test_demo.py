"""`parlour demo`, driven in Chromium."""

import asyncio
import re
import shutil
import signal
from contextlib import asynccontextmanager, closing
from pathlib import Path

import discord
import pytest

from parlour.config import load_config
from parlour.storage import Database
from tests.cli.installed import PARLOUR
from tests.rig.model_server import Reply

pytestmark = pytest.mark.local_model
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE_SECONDS = 120


class Visitor:
    def __init__(self, page):
        self.page = page
        self.composer = page.locator("#channel-composer-input")
        self.timeline = page.locator("#channel-message-list")

    async def idle(self):
        """The page ignores input until it has read the result of the last."""
        await self.page.wait_for_function("() => window.simcordPreview?.ready")

    async def say(self, text):
        await self.idle()
        await self.composer.fill(text)
        await self.composer.press("Enter")

    async def command(self, name):
        await self.idle()
        await self.composer.press_sequentially(f"/{name}")
        await self.page.get_by_role("option", name=name).first.click()
        await self.page.locator("#send-message").click()

    async def press(self, label):
        await self.idle()
        await self.page.get_by_role("button", name=label, exact=True).last.click()

    async def choose(self, menu, option):
        await self.sees(menu)
        await self.idle()
        await self.timeline.get_by_text(menu).last.click()
        await self.page.get_by_role("listbox").get_by_role("option", name=option).click()

    async def pick(self, menu, label):
        """Moves to another channel or member with the bar at the top."""
        async with self.page.expect_navigation():
            await self.page.get_by_label(menu, exact=True).select_option(label=label)
        await self.idle()

    async def act_on(self, text, action):
        await self.idle()
        message = self.timeline.locator("> *").filter(has=self.page.locator(".message-content", has_text=text)).last
        await message.hover()
        await message.get_by_role("button", name=action).first.click()

    async def sees(self, text):
        await self.timeline.get_by_text(text).filter(visible=True).last.wait_for()


@pytest.fixture
async def visit():
    from playwright.async_api import async_playwright  # not in the extra `test`

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)

        async def visit(url, **options):
            page = await browser.new_page(**options)
            page.set_default_timeout(PATIENCE_SECONDS * 1000)
            await page.goto(url)
            return Visitor(page)

        yield visit
        await browser.close()


@asynccontextmanager
async def demo(stop):
    """Yields the addresses of the server and the DM, and ends the demo with the signal `stop`."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(PARLOUR, "demo", "--no-browser", stdout=pipe, stderr=pipe)
    try:
        async with asyncio.timeout(900):
            yield re.findall(r"http://\S+", (await process.stdout.readuntil(b"Ctrl-C")).decode())
    finally:
        if process.returncode is None:
            process.send_signal(stop)
        _output, errors = await process.communicate()
        assert process.returncode == (-stop if stop == signal.SIGKILL else 0), errors.decode()
    assert b"Traceback" not in errors and b"failed" not in errors, errors.decode()


async def test_a_real_model_answers_with_no_key_and_the_conversation_outlives_a_kill(visit):
    Path("guide.txt").write_text("You are a helpful guide.")
    Path("config.json").write_text('{"models": {"guide": {"agent_file": "guide.txt", "temperature": 0}}}')
    async with demo(stop=signal.SIGKILL) as (server, _dm):
        you = await visit(server)
        await you.say("What is the capital of France? Answer in one short sentence.")
        await you.sees("Retry")
        await you.sees("Paris")

    async with demo(stop=signal.SIGINT) as (server, _dm):
        you = await visit(server)
        await you.command("history")
        await you.sees("What is the capital of France?")


async def test_an_answer_shows_while_it_streams_and_can_be_stopped(visit, model):
    model.script = lambda call: Reply([f"word{number} " for number in range(1000)], tokens_per_second=5)
    async with demo(stop=signal.SIGTERM) as (server, _dm):
        you = await visit(server)
        await you.say("Go on")
        await you.sees("word30")  # later than simcord would wait for a bot to settle
        await you.press("Stop")
        await you.sees("Stopped.")
        assert not model.calls[0].completed
        await you.press("Retry")
        await you.page.get_by_role("button", name="Stop").wait_for()  # so the signal comes in mid-answer


async def test_a_dm_goes_on_after_a_restart_with_menus_and_forms_apart_from_the_real_data(visit, model, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "sqlite:///real.db")
    model.script = lambda call: Reply([f"Answer {len(model.calls)}."])
    async with demo(stop=signal.SIGKILL) as (_server, dm):
        you = await visit(dm)
        await you.say("I am Ann")
        await you.sees("Retry")

    async with demo(stop=signal.SIGTERM) as (_server, dm):
        you = await visit(dm)
        await you.say("Who am I?")
        await you.sees("Answer 2.")
        await you.command("history")
        await you.sees("Your conversations")
        await you.idle()
        await you.timeline.get_by_text("Open a conversation").last.click()
        await you.page.get_by_role("option", name="I am Ann").click()
        await you.press("Rename")
        await you.page.get_by_role("dialog").get_by_role("textbox").fill("Introductions")
        await you.press("Submit")
        await you.sees("Introductions")

    assert [text for _role, text in model.calls[1].turns[1:]] == ["I am Ann", "Answer 1.", "Who am I?"]
    assert not Path("real.db").exists() and not Path("storage/parlour.db").exists()


async def test_an_answer_cut_off_by_a_kill_can_be_retried_after_the_restart(visit, model):
    model.script = lambda call: Reply(["Once upon "], stall=True)
    async with demo(stop=signal.SIGKILL) as (server, _dm):
        you = await visit(server)
        await you.say("A story, please")
        await you.sees("Once upon")

    model.script = lambda call: Reply(["The end."])
    async with demo(stop=signal.SIGTERM) as (server, _dm):
        you = await visit(server)
        await you.sees("Interrupted by a restart.")
        await you.press("Retry")
        await you.sees("The end.")


@pytest.fixture
def echo(model):
    """Two agents on a model that repeats each question."""
    for name in ("guide", "poet"):
        Path(f"{name}.txt").write_text(f"You are a {name}.")
    Path("config.json").write_text(
        '{"models": {"guide": {"agent_file": "guide.txt"}, "poet": {"agent_file": "poet.txt"}}}'
    )
    model.script = lambda call: Reply([f"Heard: {call.turns[-1][1].splitlines()[-1]}"])
    return model


async def test_fast_typing_edits_and_replies_in_the_channel_all_reach_the_bot(visit, echo):
    async with demo(stop=signal.SIGTERM) as (server, _dm):
        you = await visit(server)
        await you.idle()
        await you.composer.press_sequentially("one\ntwo\nthr")
        await you.sees("Heard: two")
        assert await you.composer.input_value() == "thr"
        await you.composer.press_sequentially("ee\n")
        await you.sees("Heard: three")
        assert len(echo.calls) == 3

        await you.act_on("@Parlour three", "Edit")
        assert await you.composer.input_value() == "@Parlour three"
        await you.say("four")
        await you.sees("Heard: four")
        await you.act_on("Heard: one", "Reply")
        await you.say("five")
        await you.sees("Heard: five")


async def test_commands_run_from_one_line_and_a_mistake_or_refusal_is_explained(visit, echo):
    async with demo(stop=signal.SIGTERM) as (server, _dm):
        you = await visit(server)
        notice = you.page.locator("#demo-notice")
        await you.say("/agnet poet")
        await notice.get_by_text("no command /agnet").wait_for()
        assert await you.composer.input_value() == "/agnet poet"

        await you.say("/schedule remove schedule:first")
        await notice.get_by_text("Option 'schedule'").wait_for()
        await you.say("/schedule add when:9am prompt:Hi channel:#help")
        await notice.get_by_text("cannot take that channel").wait_for()

        await you.say("/agent nobody")
        await you.timeline.locator("> *").first.wait_for()
        await you.idle()
        assert await notice.inner_text() == ""

        await you.say("/agent poet")
        await you.say("Hello")
        await you.sees("Heard: Hello")
        assert [call.turns[0][1].startswith("You are a poet.") for call in echo.calls] == [True]

        await you.composer.press_sequentially("/history\n\n")
        await you.sees("Your conversations")


async def test_other_members_threads_and_the_forum_can_be_tried_on_a_phone(visit, echo):
    async with demo(stop=signal.SIGTERM) as (server, _dm):
        you = await visit(server, viewport={"width": 375, "height": 664}, timezone_id="Asia/Tokyo")
        await you.say("/agents import")
        for control in ("#send-message", ".command-context-close"):
            box = await you.page.locator(control).bounding_box()
            assert box["x"] + box["width"] <= 375
        await you.page.locator(".command-context-close").click()
        await you.composer.clear()
        await you.command("usage")
        await you.sees("9:00 AM")  # budgets reset at midnight UTC
        await you.say("/new thread:true")
        assert await you.page.title() == "Parlour demo"
        assert (await you.page.locator("#channel-layout").bounding_box())["height"] > 600
        thread = await you.page.get_by_role("option", name="↳").first.text_content()

        await you.pick("Member", "Guest (no role)")
        await you.say("/settings now")
        await you.page.get_by_text("no command /settings").wait_for()
        await you.pick("Channel", thread)
        await you.say("In the thread")
        await you.sees("Heard:")

        await you.pick("Channel", "# help")
        async with you.page.expect_navigation():
            await you.say("@Parlour How do I start?")
        await you.sees(re.compile("Heard:.*How do I start"))

        await you.pick("Channel", "Direct messages")
        await you.say("In private")
        await you.sees("Heard: In private")


async def test_a_rule_for_a_role_can_be_tried_as_two_members(visit, echo):
    async with demo(stop=signal.SIGTERM) as (server, _dm):
        you = await visit(server)
        await you.command("settings")
        await you.choose("Change a setting", "Allowed roles and members")
        await you.choose("Add roles or members", "Staff")
        await you.press("Apply")
        await you.sees("Remove from the list")

        await you.pick("Member", "Guest (no role)")
        await you.say("May I?")
        await you.sees("May I?")
        await you.pick("Member", "Colleague (Staff)")
        await you.say("And I?")
        await you.sees("Heard: And I?")
        assert len(echo.calls) == 1


async def test_a_character_posts_under_its_name_and_another_agent_can_take_over(visit, echo):
    config = Path("config.json")
    config.write_text(config.read_text().replace('"guide.txt"', '"guide.txt", "displayName": "Mira"'))
    async with demo(stop=signal.SIGTERM) as (server, _dm):
        you = await visit(server)
        await you.say("one")
        await you.sees("Reply to")
        await you.sees("Heard: one")
        await you.act_on("Heard: one", "Reply")
        await you.say("two")
        await you.sees("Heard: two")
        await you.press("Another agent")
        await you.sees("Who should")
        await you.choose("Who should answer this instead?", "poet")
        await you.sees("Answered by")


async def test_a_webhook_of_the_bot_can_post_buttons_in_a_thread(visit, echo, tmp_path):
    from parlour.discord.demo import open_demo  # not in the extra `test`

    with closing(Database(f"sqlite:///{tmp_path / 'demo.db'}")) as database:
        async with open_demo(load_config(), database) as running:
            channel = running.bot.get_channel(running.server.channel.id)
            thread = await channel.create_thread(name="Stage", type=discord.ChannelType.public_thread)
            view = discord.ui.View().add_item(discord.ui.Button(label="Wave", custom_id="gone"))
            webhook = await channel.create_webhook(name="Characters")
            message = await webhook.send("Ahoy", username="Captain", view=view, thread=thread, wait=True)
            await message.edit(content="Ahoy there")

            you = await visit(running.server.url)
            await you.pick("Channel", "↳ Stage")
            await you.sees("Captain")
            await you.sees("Ahoy there")
            await you.press("Wave")
            await you.sees("out of date")
