"""Everything that talks to a model. The openai SDK loads with the first connection, off the event loop."""

from parlour.providers.local.server import DEMO_MODEL
from parlour.providers.prices import Prices, nanos
from parlour.providers.request import Reply, Request, Working
from parlour.providers.service import Providers

__all__ = ["DEMO_MODEL", "Prices", "Providers", "Reply", "Request", "Working", "nanos"]
