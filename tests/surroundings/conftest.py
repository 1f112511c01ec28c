from tests.bot.conftest import bot_database_url, club, stage  # noqa: F401
