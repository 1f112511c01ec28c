import pillow_heif
import pytest
from PIL import Image

from parlour.documents import read_file
from parlour.documents.limits import MAX_IMAGES
from parlour.errors import InputError
from tests.retrieval.samples import image, opened, text

pillow_heif.register_heif_opener()


async def drawn(file):
    return [opened(each) for each in (await read_file(file, draw=True)).images]


async def test_a_photo_is_scaled_turned_upright_and_stripped():
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "SecretCam"})
    photo = image(Image.new("RGB", (4000, 3000)), "JPEG", exif=exif, comment="SecretNote")
    [scaled] = (await read_file(photo, draw=True)).images
    assert (scaled.media_type, opened(scaled).size) == ("image/jpeg", (750, 1000))
    assert b"Secret" not in scaled.data


@pytest.mark.parametrize("form", ["HEIF", "AVIF", "BMP", "TIFF", "WEBP"])
async def test_the_formats_of_phones_and_scanners_are_read(form):
    [picture] = await drawn(image(Image.new("RGB", (64, 48), "red"), form))
    assert picture.getpixel((8, 8)) == pytest.approx((255, 0, 0), abs=8)


@pytest.mark.parametrize(("form", "ink"), [("PNG", "black"), ("WEBP", "white"), ("GIF", "black")])
async def test_a_drawing_on_a_transparent_ground_stays_visible(form, ink):
    drawing = Image.new("RGBA", (64, 64))
    drawing.paste(ink, (0, 0, 32, 64))
    grey = (await drawn(image(drawing, form)))[0].convert("L")
    assert abs(grey.getpixel((8, 8)) - grey.getpixel((56, 8))) > 150


async def test_sixteen_bit_grey_keeps_its_tone():
    [picture] = await drawn(image(Image.new("I;16", (8, 8), 32768)))
    assert picture.getpixel((4, 4)) == (128, 128, 128)


async def test_each_page_of_a_scanners_tiff_is_read():
    first, *rest = [Image.new("1", (1700, 2200), shade) for shade in (1, 0, 1)]
    pages = await drawn(image(first, "TIFF", save_all=True, append_images=rest, compression="group4"))
    assert [(page.height, page.getpixel((9, 9))[0]) for page in pages] == [(1400, 255), (1400, 0), (1400, 255)]


async def test_a_long_screenshot_comes_in_legible_pieces_down_to_its_last_line():
    screenshot = Image.new("L", (1080, 9000), 255)
    screenshot.paste(0, (0, 8980, 1080, 9000))
    pieces = await drawn(image(screenshot))
    assert {piece.width for piece in pieces} == {1024}
    assert pieces[-1].getpixel((9, pieces[-1].height - 2)) == (0, 0, 0)


async def test_of_an_endless_screenshot_the_top_is_read_and_the_rest_named():
    reading = await read_file(image(Image.new("1", (500, 28_000))), draw=True)
    assert [opened(piece).width for piece in reading.images] == [500] * MAX_IMAGES
    assert "top 47%" in reading.left_out[0]


async def test_a_photo_of_200_megapixels_is_read():
    [picture] = await drawn(image(Image.new("L", (16320, 12240)), "JPEG"))
    assert picture.size == (1024, 768)


async def test_an_image_that_is_too_large_or_damaged_is_refused():
    with pytest.raises(InputError, match="200 megapixels"):
        await drawn(image(Image.new("1", (15_000, 15_000))))
    with pytest.raises(InputError, match="not an image"):
        await drawn(text("a.png", "<html>"))
