from tests.interfaces.home import home  # noqa: F401
