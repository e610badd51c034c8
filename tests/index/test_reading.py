import gzip
from email.message import EmailMessage

import docx
import openpyxl
import pptx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from prpmi import PrpmiError
from prpmi.shared.markup import html_text
from prpmi_index import Changes, add_files
from prpmi_index.passages import PASSAGE_CHARS, cut, passages_of
from prpmi_index.readers import SourceFile, read_documents


def passages(path):
    documents = read_documents(SourceFile(path, path.name))
    return [(p.title, p.text, p.source) for document in documents for p in passages_of(document)]


def pdf_dictionary(**entries):
    return DictionaryObject(
        {
            NameObject(f"/{k}"): NameObject(v) if isinstance(v, str) else v
            for k, v in entries.items()
        }
    )


def write_pdf(path, pages):
    writer = PdfWriter()
    font = pdf_dictionary(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    for text in pages:
        page, stream = writer.add_blank_page(300, 300), StreamObject()
        stream.set_data(f"BT /F1 12 Tf 20 200 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = pdf_dictionary(Font=pdf_dictionary(F1=font))
        page.replace_contents(stream)
    writer.write(path)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a_b.txt", "\r\n\r\nIt holds água.", [("a b", "It holds água.", "a_b.txt, line 3")]),
        (
            "a.md",
            "---\nby: us\n---\n# Shop\nOpen.\n## KX\nNew.\n### Use\n```\n# code\n```\n## Sold out",
            [
                ("Shop", "by: us", "a.md"),
                ("Shop", "Open.", "a.md, Shop"),
                ("Shop: KX", "New.", "a.md, KX"),
                ("Shop: KX: Use", "```\n# code\n```", "a.md, Use"),
                ("Shop: Sold out", "Sold out", "a.md, Sold out"),
            ],
        ),
        (
            "a.html",
            "<title>Shop</title><nav>Home</nav><h2>KX</h2><table><tr><th>Size<td>2 <b>l</b></table>"
            "<script>track()</script><!-- note -->",
            [("Shop: KX", "Size | 2 l", "a.html, KX")],
        ),
        (
            "a.jsonl",
            '{"id": 7, "title": "KX", "text": "A kettle.", "kg": 2}\n\n'
            '{"id": 7, "body": "Again."}\n'
            '{"text": "Online.", "url": "https://example.org/kx"}\n{"id": 8, "text": ""}',
            [
                ("KX", "A kettle.\nkg: 2", "a.jsonl, id 7"),
                ("", "Again.", "a.jsonl, line 3"),
                ("", "Online.", "https://example.org/kx"),
            ],
        ),
        (
            "a.json",
            '{"shop": {"city": "Oslo"}, "items": [{"name": "KX", "size": {"kg": 2}, '
            '"tags": ["red", 1], "parts": [{"lid": true}]}, {"id": "t9", "text": "Toasts."}]}',
            [
                ("KX", "size.kg: 2; tags: red, 1; parts.1.lid: true", "a.json, items 1"),
                ("", "Toasts.", "a.json, id t9"),
                ("", "shop.city: Oslo", "a.json, top level"),
            ],
        ),
        (
            "a.xml",
            '<shop xmlns="urn:x"><!-- c --><item sku="k1"><name>KX</name><kg unit="t">2</kg></item>'
            "<item><text>It <b>boils</b> &amp; hums.</text></item></shop>",
            [
                ("KX", "sku: k1; kg.unit: t; kg.text: 2", "a.xml, item 1"),
                ("", "It boils & hums.", "a.xml, item 2"),
            ],
        ),
        (
            "a.csv",
            "ID;Name;Colour\nk1;KX;red\n",
            [("KX", "id: k1; Colour: red", "a.csv, id k1")],
        ),
    ],
)
def test_passages_keep_their_title_and_place(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content.encode())
    assert passages(tmp_path / name) == expected
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(content.encode()))
    assert [p[:2] for p in passages(tmp_path / f"{name}.gz")] == [p[:2] for p in expected]


GRID = [["Model", "Size", "", "Colour"], ["", "kg", "cm", ""], ["KX", "2", "", "red"]]
GRID += [["TR", "3", "20", ""]]
ROWS = ["Model: KX\nSize kg: 2\nColour: red", "Model: TR\nSize kg: 3\nSize cm: 20\nColour: red"]


def fill_grid(table):
    """A header of two tiers, and a colour that is merged over both rows."""
    for first, last in [((0, 1), (0, 2)), ((0, 0), (1, 0)), ((2, 3), (3, 3))]:
        table.cell(*first).merge(table.cell(*last))
    for top, row in enumerate(GRID):
        for left, text in enumerate(row):
            if text:
                table.cell(top, left).text = text


def test_a_word_table_keeps_each_cell_beside_its_row_and_column(tmp_path):
    document = docx.Document()
    document.add_heading("Catalogue", 0)
    document.add_heading("Kitchen", 1)
    document.add_paragraph("Made in ").add_run("Łódź").bold = True
    fill_grid(document.add_table(4, 4))
    document.add_heading("Care", 2)
    for row, pair in zip(document.add_table(2, 2).rows, ("ab", "cd"), strict=True):
        row.cells[0].text, row.cells[1].text = pair
    document.save(tmp_path / "a.docx")
    assert passages(tmp_path / "a.docx")[1:] == [
        ("Catalogue: Kitchen", "Made in Łódź", "a.docx, Kitchen"),
        ("Catalogue: Kitchen: KX", ROWS[0], "a.docx, Kitchen, table 1, row 3"),
        ("Catalogue: Kitchen: TR", ROWS[1], "a.docx, Kitchen, table 1, row 4"),
        ("Catalogue: Kitchen: Care", "Care", "a.docx, Care"),
        ("Catalogue: Kitchen: Care", "a | b\nc | d", "a.docx, Care, table 2"),
    ]


def test_slides_are_cited_by_number(tmp_path):
    deck = pptx.Presentation()
    blank, titled = (deck.slides.add_slide(deck.slide_layouts[layout]) for layout in (6, 5))
    blank.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Welcome."
    titled.shapes.title.text = "Kitchen"
    titled.notes_slide.notes_text_frame.text = "Mention the price."
    fill_grid(titled.shapes.add_table(4, 4, 0, 0, 99, 99).table)
    deck.save(tmp_path / "a.pptx")
    assert passages(tmp_path / "a.pptx") == [
        ("a", "Welcome.", "a.pptx, slide 1"),
        ("a: Kitchen", "Kitchen\nMention the price.", "a.pptx, slide 2"),
        ("a: Kitchen: KX", ROWS[0], "a.pptx, slide 2, row 3"),
        ("a: Kitchen: TR", ROWS[1], "a.pptx, slide 2, row 4"),
    ]


def test_a_workbook_is_cited_by_sheet_and_row_and_loses_no_remark(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Net prices"], [], ["no", "model", "price"], [1, "KX", 20], [2, "TR", 35.5]]:
        book.active.append(row)
    book.create_sheet("About").append(["Valid until May."])
    book.create_sheet("Secret").append(["Margins"])
    book["Secret"].sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    assert passages(tmp_path / "a.xlsx") == [
        ("Sheet: KX", "no: 1\nmodel: KX\nprice: 20", "a.xlsx, sheet Sheet, row 4"),
        ("Sheet: TR", "no: 2\nmodel: TR\nprice: 35.5", "a.xlsx, sheet Sheet, row 5"),
        ("a: Sheet", "Net prices", "a.xlsx, sheet Sheet"),
        ("a: About", "Valid until May.", "a.xlsx, sheet About"),
    ]


def test_an_e_mail_is_decoded(tmp_path):
    message = EmailMessage()
    message["Subject"], message["From"] = "Größe", "sales@example.org"
    message.set_content("See the HTML.")
    message.add_alternative("<p>It weighs 3&nbsp;kg, señor.", subtype="html", charset="latin-1")
    message.add_attachment(b"\0", maintype="image", subtype="png", filename="kx.png")
    (tmp_path / "a.eml").write_bytes(bytes(message))
    text = "From: sales@example.org\nAttached: kx.png\n\nIt weighs 3 kg, señor."
    assert passages(tmp_path / "a.eml") == [("Größe", text, "a.eml")]


def test_xml_reads_no_other_file_and_gzip_has_a_limit(tmp_path):
    (other := tmp_path / "other.txt").write_text("private")
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{other.as_uri()}">]><a>&e;</a>'
    (tmp_path / "a.xml").write_text(entity)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"a" * (70 << 20)))
    for name, cause in (("a.xml", "Entity 'e' not defined"), ("a.gz", "unpacks to more")):
        with pytest.raises(PrpmiError, match=cause):
            passages(tmp_path / name)


def test_a_windows_text_file_keeps_its_signs(tmp_path):
    text = "Price 20 € at 5 °C"
    (tmp_path / "a.txt").write_bytes(text.encode("cp1252"))
    assert SourceFile(tmp_path / "a.txt", "a.txt").text() == text


def test_pdf_passages_name_their_page(tmp_path):
    write_pdf(tmp_path / "manual.pdf", ["Welcome.", "It weighs 3 kg."])
    assert passages(tmp_path / "manual.pdf")[1] == (
        "manual",
        "It weighs 3 kg.",
        "manual.pdf, page 2",
    )


def test_a_scanned_pdf_asks_for_ocr(tmp_path):
    write_pdf(tmp_path / "scan.pdf", [""])
    with pytest.raises(PrpmiError, match="OCR"):
        passages(tmp_path / "scan.pdf")


def test_html_text_keeps_words_whole_at_any_depth():
    assert html_text("The <span>K</span>X &amp; more<p>Next") == "The KX & more\nNext"
    assert html_text("<div>" * 2000 + "deep") == "deep"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["word ", "End. ", "\n", "\n\n", "x" * 500, " " * 700, "語。"])))
def test_cutting_drops_only_spaces(parts):
    text = "".join(parts * 9)
    pieces = list(cut(text))
    assert "".join("".join(piece for _, piece in pieces).split()) == "".join(text.split())
    assert all(
        0 < len(piece) <= PASSAGE_CHARS and text.startswith(piece, at) for at, piece in pieces
    )


def test_only_changes_are_read_again(keyword_index, folder):
    assert add_files(keyword_index, folder) == Changes(read=2)
    assert add_files(keyword_index, folder) == Changes(unchanged=2)
    (folder / "films.jsonl").write_text('{"id": "a", "text": "A western."}\n')
    assert add_files(keyword_index, folder) == Changes(read=1, unchanged=1)
    (folder / "kettle.md").unlink()
    assert add_files(keyword_index, folder) == Changes(unchanged=1, removed=1)
    [hits] = keyword_index.search(["western drama comedy kettles"])
    assert [hit.text for hit in hits] == ["A western."]


def test_a_deleted_document_returns_when_its_file_is_added_again(keyword_index, folder):
    add_files(keyword_index, folder)
    assert keyword_index.delete(["d"]) == 1
    assert add_files(keyword_index, folder) == Changes(read=1, unchanged=1)
    assert keyword_index.delete(["papers/films.jsonl"]) == 5


@pytest.mark.parametrize(
    ("name", "cause"),
    [("x.jsonl", "line 1 is not JSON"), ("x.json", "line 1"), ("x.txt.gz", "Not a gzip")]
    + [(f"x.{suffix}", "damaged") for suffix in ("pdf", "docx", "pptx", "xlsx", "xml")],
)
def test_a_broken_file_stops_only_when_named(keyword_index, folder, caplog, name, cause):
    (folder / name).write_text("{broken")
    assert add_files(keyword_index, folder) == Changes(read=2, unreadable=1)
    assert cause in caplog.text
    with pytest.raises(PrpmiError, match=cause):
        add_files(keyword_index, folder / name)


def test_a_folder_without_documents_is_an_error(keyword_index, tmp_path):
    (tmp_path / "t.filled.csv").write_text("a,b\n1,2\n")
    for own in ("prpmi-model.json", "records.json", "x/t.decisions.json", "x/t.filled.json"):
        (tmp_path / own).parent.mkdir(exist_ok=True)
        (tmp_path / own).write_text('[{"a": 1}]')
    with pytest.raises(PrpmiError, match="no documents"):
        add_files(keyword_index, tmp_path)
