"""Makes images small enough to send with every turn, and keeps the writing in them legible."""

import io
import math
from pathlib import PurePosixPath

from PIL import Image, ImageOps, ImageStat, PngImagePlugin

from parlour.documents.limits import MAX_IMAGES, MAX_MEGAPIXELS
from parlour.documents.pages import Reading, page_ranges
from parlour.errors import InputError
from parlour.i18n import _, ngettext
from parlour.messages import File

PHOTO_SIDE = 1024
PAGE_SIDE = 1400  # print of 10 points on an A4 page is then 16 pixels high
LONG_RATIO = 2.5  # a phone's screen is at most 2.4 times as high as it is wide
OVERLAP = 60  # pixels that two pieces share, so that each line is whole in one of them
QUALITY = 85
DRAFT_SHARE = 0.95  # a JPEG decodes quickly at a quarter of its size, which for 12 megapixels is just short
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "JPEG2000", "HEIF")
DECODING_ERRORS = (OSError, SyntaxError, ValueError, EOFError)  # Pillow raises all of these for bad data
ORIENTATION_TAG = 0x0112
SIDEWAYS = (5, 6, 7, 8)


def read_image(file: File, max_images: int) -> Reading:
    """Upright JPEGs with no metadata: one of a photo, each page of a TIFF, or the pieces of a long screenshot."""
    if not max_images:
        raise InputError(_("It is an image, and only text is read here."))
    try:
        image = _open(file.data)
        if image.format == "TIFF":
            return _read_pages(image, file.name, max_images)
        _check_pixels(image)
        if _is_long(image):
            return _read_pieces(image, file.name, max_images)
        return Reading(images=[as_jpeg(_shrink(image, PHOTO_SIDE), f"{PurePosixPath(file.name).stem}.jpg")])
    except InputError:
        raise
    except DECODING_ERRORS:
        raise _damaged() from None


def as_jpeg(image: Image.Image, name: str) -> File:
    """On a new canvas, which has no metadata. Light drawings get a dark one, or they would vanish."""
    canvas = Image.new("RGB", image.size, "white")
    opacity = image.getchannel("A") if image.mode == "RGBA" else None
    if opacity and opacity.getbbox() and ImageStat.Stat(image.convert("L"), opacity).mean[0] > 200:
        canvas.paste("#313338", (0, 0, *image.size))
    canvas.paste(image, mask=opacity)
    output = io.BytesIO()
    canvas.save(output, "JPEG", quality=QUALITY)
    return File(name, "image/jpeg", output.getvalue())


def square(data: bytes, side: int) -> Image.Image:
    """A square part of the image. Of a tall one it is near the top, where a portrait has its face."""
    try:
        image = _open(data)
        _check_pixels(image)
        image = ImageOps.fit(_shrink(image, PHOTO_SIDE), (side, side), centering=(0.5, 0.15))
    except InputError:
        raise
    except DECODING_ERRORS:
        raise _damaged() from None
    image.info.clear()
    return image


def png_texts(data: bytes) -> dict[str, str]:
    """The texts that a PNG carries, by their keywords. They may follow its pixels, so all of it is decoded."""
    try:
        image = PngImagePlugin.PngImageFile(io.BytesIO(data))
        _check_pixels(image)
        return {keyword: str(text) for keyword, text in image.text.items()}
    except InputError:
        raise
    except DECODING_ERRORS:
        raise _damaged() from None


def _damaged() -> InputError:
    return InputError(_("It is damaged, or is not an image in a format that I know."))


def page_name(file_name: str, number: int) -> str:
    return _("{file}, page {number}", file=file_name, number=number)


def scans_left_out(numbers: list[int], *, for_lack_of_room: bool) -> str:
    notice = ngettext(
        "Page {pages} is a picture or a scan, and was not read.",
        "Pages {pages} are pictures or scans, and were not read.",
        len(numbers),
        pages=page_ranges(numbers),
    )
    if for_lack_of_room:
        return f"{notice} {too_many_images()}"
    advice = _("Run text recognition (OCR) on the file first.")
    return f"{notice} {advice}"


def too_many_images() -> str:
    return _("I look at no more than {count} images at once.", count=MAX_IMAGES)


def _open(data: bytes) -> Image.Image:
    Image.MAX_IMAGE_PIXELS = None  # `_check_pixels` takes its place
    if data[4:8] != b"ftyp":
        return Image.open(io.BytesIO(data), formats=FORMATS[:-1])
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    return Image.open(io.BytesIO(data), formats=FORMATS)


def _check_pixels(image: Image.Image) -> None:
    if image.width * image.height > MAX_MEGAPIXELS << 20:
        raise InputError(_("It has more than {limit} megapixels.", limit=MAX_MEGAPIXELS))


def _is_long(image: Image.Image) -> bool:
    is_tall = image.height > max(PAGE_SIDE, image.width * LONG_RATIO)
    return is_tall and image.getexif().get(ORIENTATION_TAG) not in SIDEWAYS


def _shrink(image: Image.Image, longest_side: int) -> Image.Image:
    """Decodes as few pixels as it can, and turns the image only once it is small."""
    scale = min(1, DRAFT_SHARE * longest_side / max(image.size))
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    image.draft(None, size)
    image.load()
    mode = "RGBA" if image.has_transparency_data else "RGB"
    if image.mode.startswith("I"):  # converting 16 bits directly would clip nearly every grey to white
        image = image.convert("I").point(lambda grey: grey / 256).convert("L")
    elif image.mode == "1":
        image = image.convert("L")
    elif image.mode != mode and (image.mode != "L" or mode == "RGBA"):
        image = image.convert(mode)
    image.thumbnail((longest_side, longest_side), Image.Resampling.HAMMING)
    return ImageOps.exif_transpose(image)


def _read_pages(image: Image.Image, name: str, max_images: int) -> Reading:
    reading = Reading()
    count: int = getattr(image, "n_frames", 1)
    for index in range(min(count, max_images)):
        image.seek(index)
        _check_pixels(image)
        reading.images.append(as_jpeg(_shrink(image.copy(), PAGE_SIDE), page_name(name, index + 1)))
    if count > max_images:
        reading.left_out.append(scans_left_out(list(range(max_images + 1, count + 1)), for_lack_of_room=True))
    return reading


def _read_pieces(image: Image.Image, name: str, max_images: int) -> Reading:
    """The image gets narrower to fit into fewer pieces, but never so narrow that it cannot be read."""
    step = PAGE_SIDE - OVERLAP
    widest = image.height * PHOTO_SIDE // image.width
    narrowest = widest // 2
    image = _shrink(image, max(narrowest, min(widest, step * max_images + OVERLAP)))
    count = max(1, math.ceil((image.height - OVERLAP) / step))
    reading = Reading()
    for index in range(min(count, max_images)):
        piece = image.crop((0, index * step, image.width, min(image.height, index * step + PAGE_SIDE)))
        reading.images.append(as_jpeg(piece, _("{file}, part {number}", file=name, number=index + 1)))
    if count > max_images:
        percent = 100 * max_images // count
        reading.left_out.append(_("It is so long that only its top {percent}% was read.", percent=percent))
    return reading
