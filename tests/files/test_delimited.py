import gzip

import pytest

from prpmi.io.table import Fill
from prpmi.shared.errors import PrpmiError

HEAD = "name,city,kg\n"
BODY = "Zoë,Oslo,4\nBo,,30\nCy,Rome,5\nDi,Bern,\n"
CLEAN = HEAD + BODY
CELLS = {
    "name": ["Zoë", "Bo", "Cy", "Di"],
    "city": ["Oslo", "", "Rome", "Bern"],
    "kg": ["4", "30", "5", ""],
}


def quote_all(text):
    return "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())


FORMS = {
    "clean": lambda text: text,
    "windows line ends": lambda text: text.replace("\n", "\r\n"),
    "old mac line ends": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 3),
    "no last line end": str.rstrip,
    "byte-order mark": lambda text: "\ufeff" + quote_all(text),
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "separator line": lambda text: "sep=:\n" + text.replace(",", ":"),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "trailing separator below the header": lambda text: text.replace("\n", ",\n").replace(
        "kg,", "kg"
    ),
    "empty first column": lambda text: "".join("," + line for line in text.splitlines(True)),
    "title": lambda text: "Pets, by weight\n\n" + text.replace(",", ";"),
    "padded title": lambda text: "Pets,,\n,,\n" + text,
    "export details": lambda text: "Exported,2024-01-31\nBy,Sales\n" + text,
    "padded title and details": lambda text: "Pets,,\nYear,2024,\n" + text,
    "joined end to end": lambda text: text.replace("Cy", HEAD + "Cy"),
    "group names": lambda text: "Who,Who,Size\n" + text,
    "units": lambda text: text.replace("kg\n", "kg\n-,,(kg)\n"),
    "no units": lambda text: text.replace("kg\n", "kg\n,,-\n"),
    "empty rows": lambda text: text.replace("Cy", "\n,,\n  \nCy") + ",,\n\n",
    "totals and a remark": lambda text: text + "Total,,39\n\nSource: the vet\n",
    "averages": lambda text: text + "Average,,13\nTotal (all pets),,39\n",
    "subtotals": lambda text: text.replace("Cy", "Bo Total,,30\nCy") + "Grand Total,,39\n",
    "comments": lambda text: f"# Pets, by weight, final\n{text}# end of file\n",
    "a rule under the header": lambda text: text.replace("kg\n", "kg\n----,:---,---:\n"),
    "code fence": lambda text: f"```csv\n{text}```\n",
    "utf-16": lambda text: ("\ufeff" + text).encode("utf-16-le"),
    "big-endian utf-16": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "windows code page": lambda text: text.encode("cp1252"),
}


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_mess_reads_as_the_clean_file_and_comes_back(files, form):
    path = files.save(form(CLEAN))
    assert files.read(path) == CELLS
    filled = files.fill(path, Fill(1, "city", "Köln"), Fill(3, "kg", "7"))
    expected = form(CLEAN.replace("Bo,", "Bo,Köln").replace("Bern,", "Bern,7"))
    assert filled.read_bytes() == files.save(expected, "expected").read_bytes()


@pytest.mark.parametrize(
    ("encoding", "rows"),
    [
        ("cp1252", "Hélène;Besançon\nZoé;Sète\nIñigo;São Paulo\n"),
        ("cp1252", "Tea;£3\nJoe’s;€4\n"),
        ("cp1252", "Säge;1.249,00 €\nLeim;7,49 €\n" * 20),
        ("cp1250", "Paweł;Łódź\nMałgorzata;Gdańsk\nŻaneta;Wrocław\n"),
        ("cp1251", "Иван;Москва\nОльга;Казань\nПётр;Самара\n"),
        ("cp932", "山田さん;東京\nスズキ;大阪\n"),
    ],
)
def test_older_encodings_are_read(files, encoding, rows):
    cells = files.read(files.save(("a;b\n" + rows).encode(encoding)))
    assert list(map(";".join, zip(cells["a"], cells["b"], strict=True))) == rows.splitlines()


@pytest.mark.parametrize("rows", ["Price (£);Temp °C\n1;2\n", "Tea;12 µg\n" * 30])
def test_signs_alone_are_read_as_western(files, rows):
    path = files.save(("a;b\n" + rows).encode("cp1252"))
    assert [cells[0] for cells in files.read(path).values()] == rows.splitlines()[0].split(";")


def test_a_guessed_encoding_is_shown_at_work(files):
    path = files.save(CLEAN.encode("cp1252"))
    with files.open(path) as guessed, files.open(path, encoding="cp1252") as named:
        assert "'Zoë'" in guessed.notes[0]
        assert not named.notes


def test_a_single_column_hints_at_the_separator(files):
    with files.open(files.save("city kg\nOslo NA\n")) as table:
        assert "file.separator" in table.notes[0]


def test_the_only_accent_may_come_late(files):
    text = "a,b\n" + f"{'x' * 200},y\n" * 2_000 + "Müller,Köln\n"
    assert files.read(files.save(text.encode("cp1252")))["b"][-1] == "Köln"


def test_a_fill_that_the_encoding_lacks_is_not_accepted(files):
    path = files.save(CLEAN.encode("cp1252"))
    with files.open(path, encoding="cp1252") as table:
        assert not table.accepts(Fill(1, "city", "Łódź"))
    with pytest.raises(PrpmiError, match="Łódź"):
        files.fill(path, Fill(1, "city", "Łódź"), encoding="cp1252")


def test_codes_and_markers_stay_text(files):
    cells = files.read(files.save("code,country\n007,NA\n042,None\n1.50,\n"))
    assert cells == {"code": ["007", "042", "1.50"], "country": ["NA", "None", ""]}


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("a,a,,a (2)\n1,2,3,4\n", ["a", "a (3)", "column 3", "a (2)"], 1),
        (",name\n0,Ann\n1,Bo\n", ["column 1", "name"], 2),
        (",kg,city\nx,N/A,Oslo\ny,4,Rome\nz,5,Bern\n", ["column 1", "kg", "city"], 3),
        (",name\nx,Ann\ny,Bo\n", ["column 1", "name"], 2),
        ("a,,c,\nx,y,z,k\nu,y,w,l\n", ["a", "column 2", "c", "column 4"], 2),
        ("a,,c\nx,y,z\nu,v,w\n", ["a", "column 2", "c"], 2),
        ('"x","y"\n"1",4,5\n"2",6,7\n', ["column 1", "x", "y"], 2),
        ("GDP\nland,2019,2020\nNO,1,2\nSE,3,4\n", ["land", "2019", "2020"], 2),
        ("0.5,1.5,10.0\n1,2,3\n4,5,6\n", ["0.5", "1.5", "10.0"], 2),
        ("5.1,3.5,cat\n4.9,3.0,dog\n", ["column 1", "column 2", "column 3"], 2),
        ("a;b\n1,5;2,5\n3,5;4,5\n", ["a", "b"], 2),
        ("a,tags\n1,x|y|z\n2,x|y|w\n", ["a", "tags"], 2),
        ("sex,n\nTotal,3\nMen,1\nWomen,2\nTotal,4\n", ["sex", "n"], 4),
        ("name,city\nAnn,Oslo\nBo Li,\n", ["name", "city"], 2),
        ('city\nOslo\n""\n\nRome\n', ["city"], 3),
        ("# of pets,city\n1,Oslo\n2,Rome\n", ["# of pets", "city"], 2),
        ("# name,city\nAnn,Oslo\nBo,Rome\n", ["# name", "city"], 2),
        ("day,sum,to\n1.2.24,5,Bo\n2.2.24,6,\n\nBalance,11,\n", ["day", "sum", "to"], 2),
        ("film,year\nUp,2009\nTotal Recall,1990\n", ["film", "year"], 2),
        ("a,b\n", ["a", "b"], 0),
    ],
)
def test_header_and_rows(files, text, columns, rows):
    cells = files.read(files.save(text))
    assert list(cells) == columns
    assert len(cells[columns[0]]) == rows


def test_settings_override_what_is_found(files):
    path = files.save("x y z\nname city\nAnn Oslo\n")
    assert files.read(path, separator=" ", header=2) == {"name": ["Ann"], "city": ["Oslo"]}
    assert files.read(files.save("a,b\n"), header=0) == {"column 1": ["a"], "column 2": ["b"]}


def test_fills_follow_their_columns_quoting(files):
    path = files.save('"name","kg"\n"Ann",4\nNA,NA\n"Bo",5\n')
    filled = files.fill(path, Fill(1, "name", 'Cy "C"'), Fill(1, "kg", "6"), Fill(2, "name", "Di"))
    assert filled.read_text() == '"name","kg"\n"Ann",4\n"Cy ""C""",6\n"Di",5\n'


def test_short_rows_grow_and_long_rows_are_left(files):
    path = files.save("a,b,c\n1,2,3\n4\n5,6,7\nOslo, Norway,,9\n")
    with files.open(path) as table:
        assert next(table.chunks()).locked["c"].tolist() == [False, False, False, True]
        assert "row 5" in table.notes[0]
    filled = files.fill(path, Fill(1, "c", "x"))
    assert filled.read_text() == "a,b,c\n1,2,3\n4,,x\n5,6,7\nOslo, Norway,,9\n"


def test_tab_separated_files_may_quote_nothing(files):
    path = files.save('name\tsize\n"Weird Al" Y\t\n"5\t7"\n', "table.tsv")
    assert files.read(path) == {"name": ['"Weird Al" Y', '"5'], "size": ["", '7"']}
    assert '"Weird Al" Y\t9"\n' in files.fill(path, Fill(0, "size", '9"')).read_text()


@pytest.mark.usefixtures("small_chunks")
def test_appended_columns(files):
    path = files.save("Pets\n\na,b,c,\n1,2,3,\n4\n\n5,6,7,\n")
    filled = files.fill(path, appended={"was missing": ["0", "1", "0"]})
    assert filled.read_text() == "Pets\n\na,b,c,was missing,\n1,2,3,0,\n4,,,1\n\n5,6,7,0,\n"


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("=1+1", "'=1+1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        (" -2+3", "' -2+3"),
        ("-5.5", "-5.5"),
        ("@home", "@home"),
    ],
)
def test_a_fill_is_no_formula_unless_its_column_has_that_value(files, text, written):
    filled = files.fill(files.save("a,b\n=1+1,@home\nx,\n"), Fill(1, "b", text))
    assert filled.read_text() == f"a,b\n=1+1,@home\nx,{written}\n"


def test_gzip_comes_back(files):
    filled = files.fill(files.save(gzip.compress(CLEAN.encode()), "t.csv.gz"), Fill(1, "city", "X"))
    assert filled.name == "t.filled.csv.gz"
    assert gzip.decompress(filled.read_bytes()).decode() == CLEAN.replace("Bo,", "Bo,X")


REFUSALS = {
    "is empty": lambda: "\n \n",
    "line 3: a quotation mark": lambda: 'a,b\n1,2\n3,"x\n4,5\n',
    "line 2: a quotation mark": lambda: 'a,b\n1,"x\n2,"y"\n',
    "line 2: a cell is past the limit": lambda: "a,b\n1," + "x" * 1_000_001,
    "has a line of": lambda: "x" * 16_000_001,
    "more than 20,000 columns": lambda: "a," * 20_001,
    "unpacks to more than": lambda: gzip.compress(b"0" * (1 << 20)) * 80,
    "Cannot read": lambda: gzip.compress(CLEAN.encode())[:-12],
    "file.encoding=cp1252": lambda: ("é,b\n" + f"{'x' * 200},y\n" * 2_000).encode() + b"\xe9,z\n",
    "does not look like text": lambda: bytes(64),
    "old Excel workbook": lambda: b"\xd0\xcf\x11\xe0",
}


@pytest.mark.parametrize(("message", "content"), REFUSALS.items(), ids=list(REFUSALS))
def test_refusals_name_the_cause(files, message, content):
    with pytest.raises(PrpmiError, match=message):
        files.read(files.save(content()))
