"""`images` in config.json."""

from pydantic import Field

from parlour.config.base import Name, Strict


class Images(Strict):
    """The model that makes images for agents with `imageGeneration`."""

    provider: Name = Field(default="openai", description="The provider that runs the model.")
    model: Name = Field(description="The image model.")
