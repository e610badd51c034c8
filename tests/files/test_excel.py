import re
import zipfile
from datetime import datetime, time
from xml.etree.ElementTree import canonicalize, fromstring

import openpyxl
import pytest
import xlsxwriter

from prpmi.io.table import Fill
from prpmi.shared.errors import PrpmiError
from prpmi.values.kinds import Kind

SHEET = "xl/worksheets/sheet2.xml"
FILLS = [
    Fill(1, "city", "Rome", "similar rows"),
    Fill(1, "kg", "7.25", "trees"),
    Fill(2, "born", "2021-06-30", "vets.csv, row 4"),
    Fill(2, "chipped", "false"),
]


def workbook(path, **options):
    """A sheet of remarks, then a table under a title, with formulas, a chart and a note."""
    with xlsxwriter.Workbook(path, {"default_date_format": "dd.mm.yyyy", **options}) as book:
        book.add_worksheet("About").write_column(0, 0, ["Pets", "From the vet"])
        sheet, kilos = book.add_worksheet("Pets"), book.add_format({"num_format": '0.0 "kg"'})
        sheet.merge_range("B1:G1", "Our pets")
        sheet.write_row("B3", ["name", "city", "kg", "born", "chipped", "double"])
        rows = [
            ["Ann", "Oslo", 4.5, datetime(2020, 1, 31), True],
            ["Bo", None, None, datetime(2019, 5, 1), False],
            ["Cy", "Rome", 0.1 + 0.2, None, None],
        ]
        for number, row in enumerate(rows, 4):
            sheet.write_row(f"B{number}", row)
            if row[2]:
                sheet.write(f"D{number}", row[2], kilos)
            sheet.write_formula(f"G{number}", f"=D{number}*2", None, 9 if number == 4 else "")
        sheet.write_comment("C5", "Ask the owner")
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=Pets!$D$4:$D$6"})
        sheet.insert_chart("J2", chart)
    return path


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(path, contents):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


def simple(path, rows, prepare=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    prepare(book.active)
    book.save(path)
    return path


@pytest.fixture
def pets(tmp_path):
    return workbook(tmp_path / "pets.xlsx")


def test_reading_finds_the_table_and_locks_formulas(files, pets):
    assert files.read(pets) == {
        "name": ["Ann", "Bo", "Cy"],
        "city": ["Oslo", "", "Rome"],
        "kg": ["4.5", "", "0.3"],
        "born": ["2020-01-31", "2019-05-01", ""],
        "chipped": ["true", "false", ""],
        "double": ["9", "", ""],
    }
    with files.open(pets) as table:
        locked = next(table.chunks()).locked
        assert {name: cells.all() for name, cells in locked.items()} == {"double": True}
        assert not table.accepts(Fill(1, "double", "3"))
        assert table.hints == {"kg": Kind.NUMBER, "born": Kind.DATE, "chipped": Kind.BOOLEAN}
        assert "'Pets'" in table.notes[0]


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("options", [{}, {"date_1904": True}])
def test_fills_are_typed_tinted_and_noted(files, tmp_path, options):
    filled = files.fill(workbook(tmp_path / "pets.xlsx", **options), *FILLS)
    sheet = openpyxl.load_workbook(filled)["Pets"]
    cells = [sheet[name] for name in ("C5", "D5", "E6", "F6")]
    assert [cell.value for cell in cells] == ["Rome", 7.25, datetime(2021, 6, 30), False]
    assert [cell.number_format for cell in cells[1:3]] == ['0.0 "kg"', "dd.mm.yyyy"]
    assert {cell.fill.fgColor.rgb for cell in cells} == {"FFFFF2CC"}
    assert sheet["D4"].fill.patternType is None
    notes = [cell.comment.text for cell in cells[:3]]
    assert notes == ["Ask the owner\nsimilar rows", "trees", "vets.csv, row 4"]


def test_everything_else_survives(files, pets):
    filled = files.fill(pets, *FILLS)
    before, after = parts(pets), parts(filled)
    assert list(after) == list(before)
    assert {name for name in before if before[name] != after[name]} == {
        *(SHEET, "xl/workbook.xml", "xl/styles.xml"),
        *("xl/comments1.xml", "xl/drawings/vmlDrawing1.vml"),
    }
    old, new = (canonicalize(contents[SHEET]) for contents in (before, after))
    assert set(re.findall("<c .*?</c>", old)) < set(re.findall("<c .*?</c>", new))
    assert after[SHEET].partition(b"</sheetData>")[2] == before[SHEET].partition(b"</sheetData>")[2]
    assert openpyxl.load_workbook(filled, data_only=True)["Pets"]["G4"].value == 9


def test_first_notes_come_before_the_sheets_tables(files, tmp_path):
    table = openpyxl.worksheet.table.Table(displayName="Pets", ref="A1:B3")
    rows = [["a", "b"], ["x", time(9, 30)], ["y"]]
    path = simple(tmp_path / "t.xlsx", rows, lambda sheet: sheet.add_table(table))
    filled = files.fill(path, Fill(1, "b", "10:15:00", "why"), appended={"gap": ["0", "1"]})
    xml = parts(filled)["xl/worksheets/sheet1.xml"]
    assert xml.index(b"<legacyDrawing") < xml.index(b"<tableParts")
    sheet = openpyxl.load_workbook(filled, read_only=True).active
    assert list(sheet.values) == [("a", "b", "gap"), ("x", time(9, 30), 0), ("y", time(10, 15), 1)]
    assert openpyxl.load_workbook(filled).active["B3"].comment.text == "why"


@pytest.mark.parametrize("noted", [[], [0], [1], [0, 1]])
def test_no_two_note_boxes_of_a_workbook_share_an_id(files, tmp_path, noted):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        sheets = [book.add_worksheet(), book.add_worksheet()]
        sheets[0].write_column("A1", ["name", *(f"n{row}" for row in range(1100))])
        sheets[0].write_column("B1", ["kg", *[1, None] * 550])
        sheets[0].write_column("C1", ["cm", *[None, 2] * 550])
        for number in noted:
            sheets[number].write_comment("A1", "Old")
    fills = [Fill(row, ("cm", "kg")[row % 2], "3", "why") for row in range(1100)]
    claimed, ids = [], []
    for name, drawing in parts(files.fill(path, *fills)).items():
        if name.endswith(".vml"):
            [data] = [e.get("data") for e in fromstring(drawing).iterfind(".//{*}idmap")]
            claimed += (blocks := list(map(int, data.split(","))))
            ids += (own := list(map(int, re.findall(rb'id="_x0000_s(\d+)', drawing))))
            assert {number // 1024 for number in own} <= set(blocks)
    assert len(set(ids)) == len(ids) == 1100 + len(noted)
    assert len(set(claimed)) == len(claimed)


def test_an_addition_to_a_note_comes_before_its_reading_aids(files, pets):
    name, contents = "xl/comments1.xml", parts(pets)
    aided = contents[name].replace(b"</text>", b'<phoneticPr fontId="1"/></text>')
    filled = files.fill(repack(pets, contents | {name: aided}), FILLS[0])
    text = fromstring(parts(filled)[name]).find(".//{*}text")
    assert [part.tag.partition("}")[2] for part in text] == ["r", "r", "phoneticPr"]


def test_text_stays_text(files, tmp_path):
    path = simple(tmp_path / "t.xlsx", [["a", "zip"], ["x", "03001"], ["y"], ["z"]])
    filled = files.fill(path, Fill(1, "zip", "=1+1", "<b>\0"), Fill(2, "zip", "96001"))
    _, _, formula, code = openpyxl.load_workbook(filled).active["B"]
    assert (formula.value, formula.data_type, formula.quotePrefix) == ("=1+1", "s", True)
    assert code.value == "96001"


def test_merged_and_spilled_cells_are_no_gaps(files, tmp_path):
    def prepare(sheet):
        sheet.merge_cells("A2:A3")
        sheet["C2"] = openpyxl.worksheet.formula.ArrayFormula("C2:C3", "=B2:B3")

    path = simple(tmp_path / "t.xlsx", [["a", "b", "c"], ["x", 1], [None, 2], [None, 3]], prepare)
    with files.open(path) as table:
        chunk = next(table.chunks())
    assert chunk.cells["a"].tolist() == ["x", "x", ""]
    assert chunk.locked["a"].tolist() == [False, True, False]
    assert chunk.locked["c"].tolist() == [True, True, False]


def test_a_closing_row_of_formulas_is_no_data(files, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["name", "Ann", "Bo"])
        sheet.write_column("B1", ["kg", 4, 5])
        sheet.write_formula("B4", "=SUM(B2:B3)", None, 9)
    assert files.read(path) == {"name": ["Ann", "Bo"], "kg": ["4", "5"]}


def test_sheets_with_prefixes_and_without_references_or_styles(files, tmp_path):
    contents = parts(simple(tmp_path / "t.xlsx", [["a", "b"], [1, 2], [3]]))
    xml = re.sub(rb' r="\w+"', b"", contents["xl/worksheets/sheet1.xml"])
    xml = re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x=")
    del contents["xl/styles.xml"]
    path = repack(tmp_path / "t.xlsx", contents | {"xl/worksheets/sheet1.xml": xml})
    filled = files.fill(path, Fill(1, "b", "4", "why"))
    assert files.read(filled) == {"a": ["1", "3"], "b": ["2", "4"]}


def test_choosing_a_sheet(files, pets):
    assert files.read(pets, sheet="About") == {"Pets": ["From the vet"]}
    with pytest.raises(PrpmiError, match="Did you mean 'Pets'"):
        files.read(pets, sheet="pet")


@pytest.mark.parametrize(
    ("part", "content", "message"),
    [
        (SHEET, lambda: b"<worksheet><sheetData>", "damaged"),
        ("xl/sharedStrings.xml", lambda: b"<sst/>", "damaged"),
        ("_rels/.rels", lambda: b"<Relationships/>", "no .xlsx workbook"),
        ("xl/media/image1.png", lambda: bytes(70 << 20), "unpacks to more than"),
    ],
)
def test_refusals_name_the_cause(files, pets, part, content, message):
    with pytest.raises(PrpmiError, match=message):
        files.read(repack(pets, parts(pets) | {part: content()}))
