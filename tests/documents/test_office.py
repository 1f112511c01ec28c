import gzip
import io
from pathlib import Path

import pytest
import xlwt
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image

from parlour.documents import read_file
from parlour.documents.limits import MAX_UNPACKED_BYTES
from parlour.errors import InputError
from parlour.messages import File
from tests.retrieval.samples import archive, image, text, word

OOXML = "http://schemas.openxmlformats.org"
RELATION = f"{OOXML}/officeDocument/2006/relationships"
ODF = "urn:oasis:names:tc:opendocument:xmlns"


async def read(file):
    [page] = (await read_file(file)).pages
    return page.text


def relations(**targets):
    links = (f'<Relationship Id="{kind}" Type="{RELATION}/{kind}" Target="{path}"/>' for kind, path in targets.items())
    return f'<Relationships xmlns="{OOXML}/package/2006/relationships">{"".join(links)}</Relationships>'


def workbook(rows, styles, strings=""):
    spaces = f'xmlns="{OOXML}/spreadsheetml/2006/main" xmlns:r="{RELATION}"'
    sheets = '<sheets><sheet name="Fees" sheetId="1" r:id="worksheet"/></sheets>'
    targets = {"worksheet": "sheet.xml", "styles": "styles.xml", "sharedStrings": "sharedStrings.xml"}
    parts = {
        "_rels/.rels": relations(officeDocument="xl/workbook.xml"),
        "xl/workbook.xml": f"<workbook {spaces}>{sheets}</workbook>",
        "xl/_rels/workbook.xml.rels": relations(**targets),
        "xl/styles.xml": f"<styleSheet {spaces}>{styles}</styleSheet>",
        "xl/sharedStrings.xml": f"<sst {spaces}>{strings}</sst>",
        "xl/sheet.xml": f"<worksheet {spaces}><sheetData>{rows}</sheetData></worksheet>",
    }
    return archive("fees.xlsx", parts)


async def test_word_is_read_in_order_with_headings_numbers_tables_tracked_changes_and_footers():
    def fill(document):
        document.add_heading("Hours", 2)
        paragraph = document.add_paragraph("Open at ", "List Number")
        paragraph._p.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>8</w:delText></w:r></w:del>"))
        paragraph._p.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>9</w:t></w:r></w:ins>"))
        for cell, value in zip(document.add_table(2, 2)._cells, ("Fish", "Price", "", "£9"), strict=True):
            cell.text = value
        document.sections[0].footer.paragraphs[0].text = "Small print"

    table = "| Fish | Price |\n| --- | --- |\n|  | £9 |"
    assert await read(word(fill)) == f"## Hours\n\n1. Open at 9\n\n{table}\n\nSmall print"


async def test_formatting_that_changes_the_meaning_of_a_word_file_is_kept():
    def fill(document):
        document.styles.add_style("Answer", WD_STYLE_TYPE.CHARACTER).font.hidden = True
        paragraph = document.add_paragraph("10")
        paragraph.add_run("-6").font.superscript = True
        paragraph.add_run(" g of CO")
        paragraph.add_run("2").font.subscript = True
        paragraph.add_run(" cost ").font.hidden = False
        paragraph.add_run("$50").font.strike = True
        paragraph.add_run("unseen").font.hidden = True
        paragraph.add_run("unseen", "Answer")

    assert await read(word(fill)) == "10⁻⁶ g of CO₂ cost ~~$50~~"


async def test_the_pictures_in_a_document_are_named_as_not_read():
    def fill(document):
        document.add_paragraph("See the chart.")
        document.add_picture(io.BytesIO(image(Image.effect_noise((200, 200), 90)).data))

    assert (await read_file(word(fill))).left_out == ["1 picture in it was not read."]


async def test_a_sheet_has_its_title_above_its_column_names_and_dates_as_dates():
    def cell(place, words):
        return f'<c r="{place}" t="inlineStr"><is>{words}</is></c>'

    square = '<r><t>m</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>2</t></r>'
    rows = f"""<row r="1">{cell("A1", "<t>Plots</t>")}</row>
        <row r="3">{cell("A3", square)}{cell("B3", "<t>Due</t>")}</row>
        <row r="4"><c r="A4"><v>41.5</v></c><c r="B4" s="1"><v>46450</v></c></row>
        <row r="5" hidden="1"><c r="A5"><v>7</v></c></row>"""
    reading = await read_file(workbook(rows, '<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs>'))
    assert reading.left_out == ["Its hidden rows, columns or sheets were not read."]
    assert reading.pages[0].text == "Plots\n\n| m² | Due |\n| --- | --- |\n| 41.5 | 2027-03-04 |"


async def test_struck_out_cells_and_parts_of_cells_are_marked_in_excel():
    styles = """<fonts><font/><font><strike/></font></fonts>
        <cellXfs><xf fontId="0"/><xf fontId="1"/><xf fontId="1" numFmtId="14"/></cellXfs>"""
    strings = """<si><t>Fee</t></si>
        <si><r><t>$50</t></r><r><rPr><b/></rPr><t xml:space="preserve"> $40</t></r></si>
        <si><r><t xml:space="preserve">$9 </t></r><r><rPr><strike/></rPr><t>$8</t></r></si>"""
    rows = """<row><c t="s"><v>0</v></c><c t="s"><v>2</v></c><c><v>1</v></c></row>
        <row><c t="s" s="1"><v>0</v></c><c t="s" s="1"><v>1</v></c><c s="2"><v>46450</v></c></row>"""
    header, _rule, row = (await read(workbook(rows, styles, strings))).splitlines()
    assert header == "| Fee | $9 ~~$8~~ | 1 |"
    assert row == "| ~~Fee~~ | ~~$50~~ $40 | ~~2027-03-04~~ |"


async def test_an_opendocument_sheet_loses_its_hidden_cells_and_keeps_its_struck_out_ones():
    def row(*cells, extra=""):
        filled = "".join(f"<b:table-cell {style}><t:p>{words}</t:p></b:table-cell>" for words, style in cells)
        return f"<b:table-row {extra}>{filled}</b:table-row>"

    content = f"""<o:document-content xmlns:o="{ODF}:office:1.0" xmlns:s="{ODF}:style:1.0" xmlns:t="{ODF}:text:1.0"
        xmlns:b="{ODF}:table:1.0"><o:automatic-styles>
        <s:style s:name="Off" s:family="table"><s:table-properties b:display="false"/></s:style>
        <s:style s:name="Old" s:family="table-cell"><s:text-properties s:text-line-through-style="solid"/></s:style>
        <s:style s:name="Was" s:family="text"><s:text-properties s:text-line-through-type="single"/></s:style>
        </o:automatic-styles><o:body><o:spreadsheet><b:table b:name="Fees">
        <b:table-column b:number-columns-repeated="2"/><b:table-column b:visibility="collapse"/>
        {row(("Item", ""), ("Price", ""), ("unseen", ""))}
        {row(("unseen", ""), extra='b:visibility="filter"')}
        {row(("Tea", 'b:style-name="Old"'), ('<t:span t:style-name="Was">$5</t:span> $4', ""))}
        </b:table><b:table b:name="Pay" b:style-name="Off">{row(("unseen", ""))}</b:table>
        </o:spreadsheet></o:body></o:document-content>"""
    parts = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": content}
    reading = await read_file(archive("fees.ods", parts))
    assert reading.pages[0].text == "| Item | Price |\n| --- | --- |\n| ~~Tea~~ | ~~$5~~ $4 |"
    assert reading.left_out == ["Its hidden rows, columns or sheets were not read."]


async def test_a_slide_keeps_its_exponents():
    spaces = f'xmlns:p="{OOXML}/presentationml/2006/main" xmlns:a="{OOXML}/drawingml/2006/main" xmlns:r="{RELATION}"'
    runs = '<a:r><a:rPr baseline="0"/><a:t>10</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>6</a:t></a:r>'
    shape = f"<p:sp><p:txBody><a:p>{runs}</a:p></p:txBody></p:sp>"
    slides = '<p:sldIdLst><p:sldId id="256" r:id="slide"/></p:sldIdLst>'
    parts = {
        "_rels/.rels": relations(officeDocument="ppt/presentation.xml"),
        "ppt/presentation.xml": f"<p:presentation {spaces}>{slides}</p:presentation>",
        "ppt/_rels/presentation.xml.rels": relations(slide="slides/slide1.xml"),
        "ppt/slides/slide1.xml": f"<p:sld {spaces}><p:cSld><p:spTree>{shape}</p:spTree></p:cSld></p:sld>",
    }
    assert await read(archive("talk.pptx", parts)) == "10⁶"


async def test_opendocument_keeps_exponents_and_drops_hidden_text():
    content = f"""<o:document-content xmlns:o="{ODF}:office:1.0" xmlns:s="{ODF}:style:1.0" xmlns:t="{ODF}:text:1.0">
        <o:automatic-styles>
        <s:style s:name="Up" s:family="text"><s:text-properties s:text-position="super 58%"/></s:style>
        <s:style s:name="Gone" s:family="text"><s:text-properties t:display="none"/></s:style>
        </o:automatic-styles><o:body><o:text>
        <t:p>10<t:span t:style-name="Up">6</t:span><t:span t:style-name="Gone">unseen</t:span> units</t:p>
        </o:text></o:body></o:document-content>"""
    parts = {"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": content}
    assert await read(archive("dose.odt", parts)) == "10⁶ units"


async def test_rtf_keeps_exponents_and_drops_hidden_text():
    source = r"{\rtf1\ansi 10{\super 6} m\super\fs20 2\nosupersub  of H{\sub 2}O{\v unseen} caf\'e9\par}"
    assert await read(text("dose.rtf", source)) == "10⁶ m² of H₂O café"


async def test_an_epub_keeps_exponents():
    container = '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>'
    parts = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": f'{container}<rootfile full-path="book.opf"/></rootfiles></container>',
        "book.opf": """<package xmlns="http://www.idpf.org/2007/opf"><manifest>
            <item id="a" href="a.xhtml" media-type="application/xhtml+xml"/></manifest>
            <spine><itemref idref="a"/></spine></package>""",
        "a.xhtml": '<html xmlns="http://www.w3.org/1999/xhtml"><body><p>10<sup>6</sup>&nbsp;knots</p></body></html>',
    }
    assert (await read(archive("knots.epub", parts))).split() == ["10⁶", "knots"]


REFUSED = {
    "is not a document": lambda: text("a.docx", "plain"),
    "damaged": lambda: File("a.docx", "", word(lambda document: None).data[:500]),
    "unpacks to more": lambda: archive("a.docx", {"word/document.xml": bytes(MAX_UNPACKED_BYTES + 1)}),
}


@pytest.mark.parametrize("cause", REFUSED)
async def test_an_unreadable_document_is_refused_with_the_cause(cause):
    with pytest.raises(InputError, match=cause):
        await read_file(REFUSED[cause]())


def old_workbook(*cells):
    book, saved = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Fees")
    for column, runs in enumerate(cells):
        sheet.write_rich_text(0, column, [(words, xlwt.easyfont(font)) for words, font in runs])
    book.save(saved)
    return File("fees.xls", "", saved.getvalue())


@pytest.mark.parametrize(
    ("font", "expected"), [("bold on", "106"), ("escapement superscript", "10⁶"), ("struck_out on", "10~~6~~")]
)
async def test_an_old_workbook_keeps_the_formatting_that_changes_its_meaning(font, expected):
    assert f"| {expected} |" in await read(old_workbook([("10", "bold off"), ("6", font)]))


@pytest.mark.parametrize(
    ("name", "expected"), [("dose.doc", "Open at 9. Take 10⁶ units."), ("dose.ppt", "Take 10⁶ units.")]
)
async def test_old_word_and_powerpoint_files_keep_exponents_and_lose_hidden_and_deleted_text(name, expected):
    """LibreOffice saved the samples. In the first, "8" is a tracked deletion and "unseen" is hidden."""
    data = gzip.decompress((Path(__file__).parent / f"{name}.gz").read_bytes())
    assert await read(File(name, "", data)) == expected
