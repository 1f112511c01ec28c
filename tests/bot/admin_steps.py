"""What an admin does in the tests of /agents and /settings. Each step waits until the bot is done."""


async def run(club, command, where=None, **options):
    interaction = await club.slash(club.admin, command, where or club.general, **options)
    await club.idle()
    return interaction


async def fill(club, opened, **answers):
    interaction = await club.submit(opened, answers)
    await club.idle()
    return interaction


async def pick(club, panel, values, placeholder=""):
    interaction = await club.choose(club.admin, panel, values, placeholder)
    await club.idle()
    return interaction


async def create(club, name="pirate", prompt="You are a pirate.", where=None, **answers):
    return await fill(club, await run(club, "agents create", where), name=name, prompt=prompt, **answers)


async def change(club, panel, button, **answers):
    return await fill(club, await club.click(club.admin, panel, button), **answers)


async def talk_to(club, name, user=None, where=None):
    user, where = user or club.ann, where or club.general
    await club.slash(user, "agent", where, name=name)
    return await club.ask(user, "hello", where)


async def offered(club, user, where=None):
    return list((await club.slash(user, "agent", where or club.general, typing_in="name")).choices.values())


async def stored(club, name="pirate"):
    return (await club.bot.app.servers.get(club.server.id)).agents[name]


async def section(club, title):
    panel = (await run(club, "settings")).message
    await pick(club, panel, title)
    return panel
