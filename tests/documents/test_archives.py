from email.message import EmailMessage

import pytest

from parlour.documents import Page, read_file
from parlour.documents.limits import MAX_ARCHIVE_DEPTH, MAX_ARCHIVE_FILES, MAX_UNPACKED_BYTES
from parlour.errors import InputError
from parlour.messages import File
from tests.retrieval.samples import archive, pdf


async def test_each_file_of_an_archive_is_read_or_named():
    members = {
        "rules/hire.md": "Ten pounds",
        "__MACOSX/rules/._hire.md": b"\0\5\x16\7",
        "clip.mp4": b"\0\0",
        "old.zip": archive("", {"fees.pdf": pdf("Five pounds").data}).data,
    }
    reading = await read_file(archive("handbook.zip", members))
    assert reading.pages == [Page(None, "Ten pounds", "rules/hire.md"), Page(1, "Five pounds", "old.zip/fees.pdf")]
    [notice] = reading.left_out
    assert notice.startswith("clip.mp4: I can't read")


async def test_many_unreadable_files_make_a_short_notice():
    reading = await read_file(archive("a.zip", {"a.txt": "words"} | {f"{number}.exe": "" for number in range(50)}))
    assert len(reading.left_out) == 5
    assert reading.left_out[-1].startswith("46 more")


def nested(depth):
    return archive("a.zip", {"a.zip": nested(depth - 1).data} if depth > 1 else {"a.txt": "words"})


def two_halves():
    half = archive("", {"a.dat": bytes(MAX_UNPACKED_BYTES // 2 + 1)}).data
    return archive("a.zip", {"1.zip": half, "2.zip": half})


REFUSED = {
    "1,000 files": lambda: archive("a.zip", {f"{number}.txt": "" for number in range(MAX_ARCHIVE_FILES + 1)}),
    "at most 3 archives": lambda: nested(MAX_ARCHIVE_DEPTH + 1),
    "2.zip: It unpacks to more than 60 MB": two_halves,
    "not a ZIP": lambda: File("a.zip", "", nested(1).data[:40]),
}


@pytest.mark.parametrize("cause", REFUSED)
async def test_an_archive_past_a_limit_is_refused_with_the_cause(cause):
    with pytest.raises(InputError, match=cause):
        await read_file(REFUSED[cause]())


async def test_an_email_gives_its_headers_its_body_once_and_its_attachments():
    earlier = EmailMessage()
    earlier.set_content("Please send the bill.")
    message = EmailMessage()
    message["Subject"] = "Café bill"
    message["From"] = "bar@example.com"
    message.set_content("It is £4.", charset="cp1252")
    message.add_alternative("<p>It is <b>£4</b>.", "html")
    message.add_attachment(pdf("Total: 4").data, "application", "pdf", filename="bill.pdf")
    message.add_attachment(earlier)
    assert (await read_file(File("bill.eml", "", message.as_bytes()))).pages == [
        Page(None, "# Café bill\n\nFrom: bar@example.com\n\nIt is **£4**."),
        Page(1, "Total: 4", "bill.pdf"),
        Page(None, "Please send the bill.\n", "forwarded.eml"),
    ]


def mail(kind, *parts):
    body = "".join(f"--X\n{part}\n" for part in parts)
    head = f"Reply-To: b@example.org\nContent-Type: multipart/{kind}; boundary=X"
    return File("mail.eml", "", f"{head}\n\n{body}--X--\n".encode())


async def test_an_email_keeps_the_text_on_both_sides_of_a_file():
    plain = "Content-Type: text/plain\n\n"
    file = "Content-Type: text/csv\nContent-Disposition: attachment; filename=a.csv\n\na,b"
    pages = (await read_file(mail("mixed", plain + "The list:", file, plain + "See you."))).pages
    assert pages == [Page(None, "Reply-To: b@example.org\n\nThe list:\n\nSee you."), Page(None, "a,b", "a.csv")]


async def test_an_email_keeps_its_invitation_and_where_its_links_lead():
    rich = 'Content-Type: text/html\n\n<a href="https://other.example/login?id=1">bank.example</a>'
    event = "Content-Type: text/calendar; method=REQUEST\n\nLOCATION:Room 7"
    body, invitation = (await read_file(mail("alternative", "\nplain", rich, event))).pages
    assert body.text == "Reply-To: b@example.org\n\nbank.example (leads to other.example)"
    assert invitation == Page(None, "LOCATION:Room 7", "invitation.ics")
