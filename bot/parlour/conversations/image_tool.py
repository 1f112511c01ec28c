"""Gives agents with `imageGeneration` the tool `generate_image`, where their provider has no such tool itself."""

from itertools import count

from parlour.config import Agent, Config
from parlour.config.images import Images
from parlour.conversations.turns.request import Contribution, Feature, TurnRequest
from parlour.errors import InputError, ProviderError, RefusedError, SetupError, ToolError
from parlour.i18n import _
from parlour.messages import Json, ToolSpec
from parlour.providers import Providers
from parlour.providers.endpoints import PATIENT_SECONDS
from parlour.tools import Tool, ToolContext
from parlour.usage import Meter, Usage, flat_rate
from parlour.web import Fetcher

MAX_IMAGES = 4  # in one turn
MAX_PROMPT_CHARACTERS = 4000
SIGNATURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"RIFF": "webp", b"GIF8": "gif"}

GENERATE_IMAGE = ToolSpec(
    "generate_image",
    "Make an image, when the user asks for one. It is attached to your answer, so write no link to it.",
    {
        "type": "object",
        "properties": {"prompt": {"type": "string", "description": "A full description of the image."}},
        "required": ["prompt"],
        "additionalProperties": False,
    },
)


class ImageTool(Feature):
    """Makes images with the model in `images`."""

    def __init__(self, config: Config, providers: Providers) -> None:
        self._config = config
        self._providers = providers

    def validate(self, agent: Agent) -> None:
        if not self._needs_model(agent):
            return
        if not (images := self._config.file.images):
            raise SetupError(
                f'{self._config.path}: models.{agent.id}.imageGeneration: "{agent.provider}" makes no images of its '
                'own here. Add "images": {"provider": "<name>", "model": "<image model>"}, or remove the setting.'
            )
        self._providers.endpoint(images.provider).require()

    async def prepare(self, request: TurnRequest, ctx: ToolContext) -> Contribution | None:
        if not self._needs_model(request.agent):
            return None
        if not (images := self._config.file.images):
            return Contribution(notices=[_("I cannot make images, because the operator has set up no model for it.")])
        return Contribution(tools=[self._tool(images, request.meter)])

    def _needs_model(self, agent: Agent) -> bool:
        return agent.image_generation and not self._providers.has_hosted_tools(agent)

    def _tool(self, images: Images, meter: Meter) -> Tool:
        numbers = count(1)

        async def invoke(arguments: Json, ctx: ToolContext) -> str:
            prompt = arguments.get("prompt")
            if not (isinstance(prompt, str) and 0 < len(prompt.strip()) <= MAX_PROMPT_CHARACTERS):
                raise ToolError(f'Describe the image in "prompt", in at most {MAX_PROMPT_CHARACTERS} characters.')
            if (number := next(numbers)) > MAX_IMAGES:
                raise ToolError(f"You can make at most {MAX_IMAGES} images for one question.")
            try:
                data = await self._generate(images, prompt, meter)
            except (InputError, ProviderError, RefusedError) as error:
                raise ToolError(f"No image was made. Tell the user why: {error}") from None
            kind = next((kind for start, kind in SIGNATURES.items() if data.startswith(start)), None)
            if kind is None:
                raise ToolError("No image was made. The provider sent something that is not an image.")
            ctx.attach(f"image-{number}.{kind}", data, f"image/{kind}")
            return f"image-{number}.{kind} is attached to your answer."

        return Tool(GENERATE_IMAGE, invoke, seconds=PATIENT_SECONDS, repeatable=True)

    async def _generate(self, images: Images, prompt: str, meter: Meter) -> bytes:
        async with flat_rate(meter, images.provider, images.model, Usage(extra_calls=1, images=1)) as charge:
            image = await self._providers.generate_image(images.provider, images.model, prompt, charge)
        if isinstance(image, bytes):
            return image
        # The provider has put the image at an address, which may be on the operator's own server.
        own_server = self._providers.endpoint(images.provider).authority
        return (await Fetcher([*self._config.file.web.allow_hosts, own_server]).get(image)).data
