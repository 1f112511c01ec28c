from tests.api.home import home  # noqa: F401
