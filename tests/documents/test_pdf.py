import pytest
from pypdf.annotations import FreeText
from pypdf.generic import (
    ArrayObject,
    DecodedStreamObject,
    DictionaryObject,
    FloatObject,
    NameObject,
    RectangleObject,
    TextStringObject,
)

from parlour.documents import Page, read_file
from parlour.documents.limits import MAX_IMAGES, MAX_PAGES
from parlour.errors import InputError
from parlour.messages import File
from tests.retrieval.samples import opened, pdf, pdf_writer, saved_pdf, scanned_pdf


async def test_a_pdf_keeps_its_page_numbers_past_a_blank_page():
    reading = await read_file(pdf("first", "", "third"))
    assert reading.pages == [Page(1, "first"), Page(3, "third")]
    assert not reading.left_out


async def test_a_pdf_that_opens_without_a_password_is_read():
    locked = pdf("open", user_password="", owner_password="owner", algorithm="AES-256")
    assert (await read_file(locked)).pages == [Page(1, "open")]


async def test_an_exponent_is_not_joined_to_its_base():
    printed = "In 2027: 10) Tj /F1 8 Tf 4 Ts (12) Tj /F1 12 Tf 0 Ts ( units, 10-6"
    assert (await read_file(pdf(printed))).pages == [Page(1, "In 2027: 10¹² units, 10-6")]


def drawn(*shapes):
    """The words start at 50 on the baseline 700. "$50" is from 77 to 97."""
    writer = pdf_writer("Was $50, now $40")
    stream = writer.pages[0].get_contents()
    stream.set_data(stream.get_data() + b" " + " ".join(shapes).encode())
    writer.pages[0].replace_contents(stream)
    return writer


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ("77 703.5 m 97 703.5 l S", "Was ~~$50~~, now $40"),
        ("50 703 47 0.6 re f", "~~Was $50~~, now $40"),
        ("77 698.5 m 97 698.5 l S", "Was $50, now $40"),  # an underline
        ("20 703.5 m 500 703.5 l S", "Was $50, now $40"),  # a chart's grid
        ("77 697 20 13 re f", "Was $50, now $40"),  # a highlight
    ],
)
async def test_only_a_line_through_words_strikes_them_out(shape, expected):
    assert (await read_file(saved_pdf(drawn(shape)))).pages == [Page(1, expected)]


async def test_what_a_reader_struck_out_is_marked_and_has_their_note():
    writer = drawn()
    entries = {
        "/Subtype": NameObject("/StrikeOut"),
        "/Rect": RectangleObject((77, 697, 97, 711)),
        "/QuadPoints": ArrayObject(map(FloatObject, (77, 711, 97, 711, 77, 697, 97, 697))),
        "/Contents": TextStringObject("Too dear"),
    }
    writer.add_annotation(0, DictionaryObject({NameObject(key): each for key, each in entries.items()}))
    assert (await read_file(saved_pdf(writer))).pages == [Page(1, "Was ~~$50~~, now $40\n\n[Note] Too dear")]


async def test_an_emoji_does_not_shift_the_exponents_after_it():
    writer = pdf_writer("@@ 10) Tj /F1 8 Tf 4 Ts (6) Tj /F1 12 Tf 0 Ts ( in 1984")
    letters = DecodedStreamObject()
    letters.set_data(b"begincmap 1 beginbfchar <40> <D83DDE00> endbfchar endcmap")
    writer.pages[0]["/Resources"]["/Font"]["/F1"][NameObject("/ToUnicode")] = writer._add_object(letters)
    assert (await read_file(saved_pdf(writer))).pages == [Page(1, "😀😀 10⁶ in 1984")]


async def test_a_filled_form_gives_labels_and_values():
    def field(name, kind, value, height):
        entries = {
            "/Subtype": NameObject("/Widget"),
            "/FT": NameObject(kind),
            "/T": TextStringObject(name),
            "/V": value,
            "/Rect": RectangleObject((150, height, 300, height + 20)),
        }
        added = writer.add_annotation(0, DictionaryObject({NameObject(key): each for key, each in entries.items()}))
        return added.indirect_reference

    writer = pdf_writer("Amount:")
    fields = [
        field("f1_07", "/Tx", TextStringObject("4200 £"), 695),
        field("married", "/Btn", NameObject("/Off"), 600),
    ]
    writer.root_object[NameObject("/AcroForm")] = DictionaryObject({NameObject("/Fields"): ArrayObject(fields)})
    writer.add_annotation(0, FreeText(text="Typed on top", rect=(50, 500, 200, 520)))
    [page] = (await read_file(saved_pdf(writer))).pages
    assert page.text.splitlines()[2:] == [
        '[Form field] f1_07 (beside "Amount"): 4200 £',
        "[Form field] married: not ticked",
        "[Note] Typed on top",
    ]


async def test_scanned_pages_are_drawn_for_a_model_and_named_for_an_index():
    lease = scanned_pdf("The cover", 2)
    drawn = await read_file(lease, draw=True)
    assert drawn.pages[0] == Page(1, "The cover")
    assert [image.name for image in drawn.images] == ["lease.pdf, page 2", "lease.pdf, page 3"]
    assert opened(drawn.images[0]).size == (1050, 1400)
    assert not drawn.left_out

    [notice] = (await read_file(lease)).left_out
    assert notice.startswith("Pages 2–3 are pictures or scans")


async def test_scanned_pages_past_the_limit_are_named():
    reading = await read_file(scanned_pdf("The cover", MAX_IMAGES + 1), draw=True)
    assert len(reading.images) == MAX_IMAGES
    assert reading.left_out[0].startswith(f"Page {MAX_IMAGES + 2} is")


REFUSED = {
    "no text": lambda: pdf(""),
    "encrypted": lambda: pdf("secret", user_password="open sesame"),
    "not a PDF": lambda: File("a.pdf", "", pdf("cut short").data[:100]),
    "2,000 pages": lambda: pdf(*[""] * (MAX_PAGES + 1)),
}


@pytest.mark.parametrize("cause", REFUSED)
async def test_an_unreadable_pdf_is_refused_with_the_cause(cause):
    with pytest.raises(InputError, match=cause):
        await read_file(REFUSED[cause]())
