"""The text of a PDF."""

import io

from pypdf import PdfReader
from pypdf.errors import DependencyError, FileNotDecryptedError, LimitReachedError, PyPdfError

from parlour.documents.limits import MAX_PAGES
from parlour.documents.pages import Page, tidy
from parlour.errors import InputError
from parlour.i18n import _


def read_pdf(data: bytes) -> list[Page]:
    try:
        sheets = PdfReader(io.BytesIO(data)).pages
        if len(sheets) > MAX_PAGES:
            raise InputError(_("It has more than {limit:,} pages. Split it up.", limit=MAX_PAGES))
        pages = tidy(Page(number, sheet.extract_text()) for number, sheet in enumerate(sheets, 1))
    except (FileNotDecryptedError, DependencyError):
        raise InputError(_("This PDF is encrypted. Save a copy without a password.")) from None
    except LimitReachedError:
        raise InputError(_("This PDF unpacks to more than I can read.")) from None
    except PyPdfError:
        raise InputError(_("It is damaged, or is not a PDF.")) from None
    if not pages:
        raise InputError(_("This PDF has no text. If it is a scan, run text recognition (OCR) on it first."))
    return pages
