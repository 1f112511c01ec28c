"""Makes an image small enough to send with every turn. Pillow is imported only in the process that does it."""

import io
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from parlour.documents.limits import MAX_PIXELS, check_size, in_process
from parlour.errors import InputError
from parlour.i18n import _
from parlour.messages import File

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST_SIDE = 1024
QUALITY = 85
FORMATS = ("PNG", "JPEG", "WEBP", "GIF")


async def scale_image(file: File) -> File:
    """An upright JPEG with no metadata. Of an animation, the first frame."""
    check_size(len(file.data))
    return File(f"{PurePosixPath(file.name).stem}.jpg", "image/jpeg", await in_process(_scale, file.data))


def _scale(data: bytes) -> bytes:
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None  # the limit below is stricter
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise InputError(_("It has more than {limit} megapixels.", limit=MAX_PIXELS // 1_000_000))
        image.draft(None, (LONGEST_SIDE, LONGEST_SIDE))
        image = ImageOps.exif_transpose(image)
        if image.mode == "I;16":  # converting it directly would clip nearly every grey to white
            image = image.point(lambda grey: grey / 256)
        image = image.convert("RGBA")
    except OSError:
        raise InputError(_("It is damaged, or is not a PNG, JPEG, WebP or GIF image.")) from None
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    output = io.BytesIO()
    _flatten(image).save(output, "JPEG", quality=QUALITY)
    return output.getvalue()


def _flatten(image: "Image") -> "Image":
    """On a new canvas, which has no metadata. Light drawings get a dark one, or they would vanish."""
    from PIL import Image, ImageStat

    opacity = image.getchannel("A")
    is_light = opacity.getbbox() and ImageStat.Stat(image.convert("L"), opacity).mean[0] > 200
    canvas = Image.new("RGB", image.size, "#313338" if is_light else "white")
    canvas.paste(image, mask=opacity)
    return canvas
