"""Everything that talks to a model. The openai SDK loads with the first connection, off the event loop."""

from parlour.providers.batching import Demand
from parlour.providers.local.server import DEMO_MODEL
from parlour.providers.pricing.prices import Prices, nanos
from parlour.providers.request import Model, Progress, Reply, Request, Working, models_of
from parlour.providers.service import Providers

__all__ = [
    "DEMO_MODEL",
    "Demand",
    "Model",
    "Prices",
    "Progress",
    "Providers",
    "Reply",
    "Request",
    "Working",
    "models_of",
    "nanos",
]
