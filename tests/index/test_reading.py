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
            "a.csv",
            "ID;Name;Colour\nk1;KX;red\n",
            [("KX", "id: k1; Colour: red", "a.csv, id k1")],
        ),
    ],
)
def test_passages_keep_their_title_and_place(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content.encode())
    assert passages(tmp_path / name) == expected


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
    ("name", "cause"), [("x.jsonl", "line 1 is not JSON"), ("x.pdf", "damaged")]
)
def test_a_broken_file_stops_only_when_named(keyword_index, folder, caplog, name, cause):
    (folder / name).write_text("{broken")
    assert add_files(keyword_index, folder) == Changes(read=2, unreadable=1)
    assert cause in caplog.text
    with pytest.raises(PrpmiError, match=cause):
        add_files(keyword_index, folder / name)


def test_a_folder_without_documents_is_an_error(keyword_index, tmp_path):
    (tmp_path / "t.filled.csv").write_text("a,b\n1,2\n")
    with pytest.raises(PrpmiError, match="no documents"):
        add_files(keyword_index, tmp_path)
