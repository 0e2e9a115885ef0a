import csv
import gzip
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstore.ingest.readers.table_file import TableFile
from lexstore.ingest.readers.tables import read_table
from lexstore.store.errors import LexstoreError

CLEAN = {"word": ["café", "null", "dog"], "n": [1, None, 1400], "rating": [1.5, -2.25, 1234.5]}
BODY = "café,1,1.5\nnull,na,-2.25\ndog,1400,1234.5\n"
CSV = "word,n,rating\n" + BODY
GRID = [list(CLEAN), *map(list, zip(*CLEAN.values(), strict=True))]
RECORDS = pa.table(CLEAN).to_pylist()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(TableFile(tmp_path / "file", **options)).to_pydict()

    return read


def workbook(merged=None, **sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merged:
        sheet.merge_cells(merged)
    book.save(saved)
    return saved.getvalue()


def parquet(columns):
    saved = io.BytesIO()
    pq.write_table(pa.table(columns), saved)
    return saved.getvalue()


SAVED = {
    "csv": CSV,
    "gzip": gzip.compress(CSV.encode()),
    "excel's unicode text": CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "german excel": CSV.replace(",", ";").replace(".", ",").replace("1400", "1.400"),
    "thousands": CSV.replace("1400", '"1,400"').replace("1234.5", '"1,234.5"').replace("-", "−"),
    "spaces": ' WORD , n,rating \n "café" , 1, 1.5\n  \nnull,.,-2.25\ndog,+1400,1.2345e3',
    "title": "Ratings of spring\n\n" + CSV,
    "title with no gap": "Ratings\n" + CSV,
    "padded title": "Study 1,,\n,,\n" + CSV,
    "comments": "# made in R\n" + CSV,
    "many comments": "# made in R\n" * 45 + CSV,
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "code fence": f"```csv\n{CSV}```\n",
    "empty rows and columns": CSV.replace("\n", ",,\n,,,,\n"),
    "some trailing commas": CSV.replace("1.5\n", "1.5,\n"),
    "an empty cell in quotes after the last": CSV.replace("1.5\n", '1.5,""\n'),
    "a comment with the separator": "# made by X, today\n" + CSV,
    "xlsx": workbook(a=GRID),
    "xlsx below a title": workbook(empty=[], a=[[], [None, "Ratings"], [], *([None, *row] for row in GRID)]),
    "parquet": parquet(CLEAN),
    "json lines": "\n\n".join(map(json.dumps, RECORDS)),
    "json of strings": "// export\n" + "\n".join(json.dumps({k: f" {v}" for k, v in r.items()}) for r in RECORDS),
    "json array": json.dumps(RECORDS, indent=2),
    "uneven json": "\n".join(map(json.dumps, RECORDS)).replace("null,", '"NA",').replace('"word": "d', '"Word": "d'),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_clean_table(read, form):
    assert read(SAVED[form]) == CLEAN


@pytest.mark.parametrize("separator", [",", "\t", ";"])
@pytest.mark.parametrize("name", ["word", "cue"])
def test_words_stay_words(read, separator, name):
    words = ["null", '"', "NA", "nan", "TRUE", "no", "007", ".", '"', "=1+1"]
    text = f"{name}{separator}n\n" + "".join(f"{word}{separator}{n}\n" for n, word in enumerate(words))
    assert read(text) == {name: words, "n": list(range(len(words)))}
    assert read("\n".join([name, *words])) == {name: words}


def test_digits_that_a_number_would_change_stay_text(read):
    table = read(f"Word,code,long,hex\n1,007,{'9' * 20},0x1F\n2.50,12,1,0x20\n")
    assert table == {
        "word": ["1", "2.50"],
        "code": ["007", "12"],
        "long": ["9" * 20, "1"],
        "hex": ["0x1F", "0x20"],
    }


def test_quote_marks_in_an_unquoted_tsv_are_text(read):
    sentences = ['"Stop," she said.', '"No."', '"Why', 'a 5" nail']
    assert read("n\ts\n" + "".join(f"1\t{sentence}\n" for sentence in sentences))["s"] == sentences
    assert read('n\ts\n1\tNo.\n2\tA 5" nail.\n')["s"] == ["No.", 'A 5" nail.']
    assert read('n\ts\n1\t"No, sir."\n2\tGo.\n')["s"] == ["No, sir.", "Go."]  # as Excel saves it


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize("header", ["id|word|rt", '"id"|"word"|"rt"'])
@pytest.mark.parametrize("rows", ['2|"Go|2\n3|on|3', '2|"Go|2\n3|on', '2|"Go\n3|on|3'])
def test_a_quotation_over_several_rows_does_not_swallow_them(read, separator, header, rows):
    with pytest.raises(LexstoreError, match=r"line 3: .*--quoting or --no-quoting"):
        read(f'{header}\n1|He|1\n{rows}\n4|home."|4\n5|OK.|5\n'.replace("|", separator))


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize("names", ["sab", "asb", "abs"])
def test_a_cell_with_line_breaks_needs_no_option(read, separator, names):
    row = {"s": "Well, no.\n\nGo on, then; go, now.", "a": "x", "b": "y"}
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator).writerows([names, *[map(row.get, names) for _ in range(2)]])
    assert read(saved.getvalue()) == {name: [cell] * 2 for name, cell in row.items()}


def test_commas_in_a_single_column_are_punctuation(read):
    sentences = ["Well, it ran.", "It sat.", "Oh, no, no.", "It left."]
    assert read("\n".join(["sentence", *sentences])) == {"sentence": sentences}


@given(
    st.lists(st.tuples(st.text('ab ,;"\t\né'), st.integers(-999, 10**9), st.floats(-1e9, 1e9)), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, rows, separator, quoting):
    path = tmp_path_factory.mktemp("table") / "file"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([("word", "n", "x"), *rows])
    assert read_table(TableFile(path, decimal=".", quoting=True)).to_pylist() == [
        {"word": w.strip(), "n": n, "x": x} for w, n, x in rows
    ]


@given(st.text('a1,;\t"\n .{}[]:', max_size=40))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("table") / "file"
    path.write_text(text)
    try:
        assert read_table(TableFile(path)).num_columns
    except LexstoreError as error:
        assert str(path) in str(error)


def test_unnamed_and_repeated_columns_get_names_of_their_own(read):
    assert list(read(",word,x,X,x_2\n0,a,1,2,3\n")) == ["column_1", "word", "x", "X_2_1", "x_2"]
    assert read(",word\n0,a\n1,b\n2,c\n") == {"column_1": [0, 1, 2], "word": ["a", "b", "c"]}


@pytest.mark.parametrize("above", ["", "# c\n", "Counts\n", "Counts,,,\n,,,\n"])
@pytest.mark.parametrize("names", ["cue,0,1,2", "word,1990,2000,2010", "#,word,n,x"])
def test_numbered_columns_are_a_header(read, above, names):
    text = f"{above}{names}\ndog,5,1,2\ncat,3,4,1\n"
    book = workbook(a=[line.split(",") for line in text.splitlines()])
    assert list(read(text)) == names.split(",")
    assert above == "Counts\n" or read(book) == read(text)


@pytest.mark.parametrize(
    "text",
    [
        "dog,2,4,5\ncat,2,2,1",
        "dog,2,4,6\ncat,2,2,1",
        "1,12,540,dog\n2,12,610,cat",
        "word,3.5,2.1\ncat,2.2,1.0",
        "dog,NA\ncat,2.2",
    ],
)
def test_a_first_row_with_values_is_not_taken_for_names(read, text):
    with pytest.raises(LexstoreError, match=r"line 1: .* looks like a value.*--columns"):
        read(text)


@pytest.mark.parametrize("question", ["Why?", "5"])
def test_the_rows_that_qualtrics_adds_are_no_respondents(read, question):
    text = f'id,Q1\nResponse ID,{question}\n"{{""ImportId"":""_id""}}","{{""ImportId"":""QID1""}}"\nR_1,Yes\n'
    for options in {}, {"header_rows": (1,)}:
        with pytest.raises(LexstoreError, match=r"Qualtrics .* --skip-rows 2,3"):
            read(text, **options)
    assert read(text, skip_rows=frozenset({2, 3})) == {"id": ["R_1"], "Q1": ["Yes"]}


def test_an_untrimmed_column_keeps_its_spaces_however_the_file_is_parsed(read):
    text = 's,p\n"He said, ""no"".",3:7\n    The dog ran.,8:11\n \n "Oh, ""a""" , 0:2\n'
    assert read(text, untrimmed=["s"])["s"] == ['He said, "no".', "    The dog ran.", 'Oh, "a"']


def test_a_comment_with_a_comma_does_not_make_lone_quote_marks_pair(read):
    text = '# by me, today\nword\na\n"\nb\n"\nc\n'
    with pytest.raises(LexstoreError, match="--header-row 2"):
        read(text)
    assert read(text, separator=",") == {"word": ["a", '"', "b", '"', "c"]}


def test_a_row_of_missing_values_is_a_row(read):
    assert read("word,x\n,NA\nowl,2\n") == {"word": ["", "owl"], "x": [None, 2]}


def test_a_quoted_cell_of_several_lines_in_one_column_is_not_split(read):
    text = 'sentence\n"Hi.\nBye."\nOk.'
    with pytest.raises(LexstoreError, match="--quoting or --no-quoting"):
        read(text, separator="\t")
    assert read(text, separator="\t", quoting=True) == {"sentence": ["Hi.\nBye.", "Ok."]}


def test_write_table_may_have_one_column_or_words_as_row_names(read):
    assert read('"x"\n"1" "dog"\n"2" "cat"') == {"column_1": [1, 2], "x": ["dog", "cat"]}
    assert read('"a" "b"\n"1" "x  y \n z" 2')["a"] == ["x  y \n z"]
    assert read('"a" "b"\n"dog" 1.5 2') == {"column_1": ["dog"], "a": [1.5], "b": [2]}


def test_an_unnamed_index_in_parquet_is_the_first_column(read):
    assert list(read(parquet({"x": [1], "__index_level_0__": ["owl"]})).items()) == [("column_1", ["owl"]), ("x", [1])]


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("dog,1\ncat,0\n", "line 1: 1 looks like a value.*--columns", {"columns": ["word", "x"]}, [1, 0]),
        (
            "word;x\na;\nb;1,234\n",
            r"line 3: 1,234 .* 1234 or 1\.234.*--decimal",
            {"decimal": ","},
            [None, 1.234],
        ),
        ("word;x\nb;1.234\n", r"line 2: 1\.234.*--decimal", {"decimal": ","}, [1234]),
        ("word,x\na,1.5\n\nb,2\nc,?\n", r"line 5: '\?' does not fit", {"na_values": ["?"]}, [1.5, 2, None]),
        ("word,x\na,1.5\nb,2\nc,2b\n", "--text-columns 'x'", {"text_columns": ["X"]}, ["1.5", "2", "2b"]),
        ("Items\nword,x\na,b\nc,d\n", "--header-row 2", {"header_rows": (2,)}, ["b", "d"]),
        ("# my words\nx\ndog\ncat", "--header-row 2", {"header_rows": (2,)}, ["dog", "cat"]),
        ("# made by X, today\nword,x\ndog,a", "--header-row 2", {"header_rows": (2,)}, ["a"]),
        ("a;b,x\nc;d,e\n", "';' or ',' .*--separator", {"separator": ","}, ["e"]),
        ('"x"\n4,65\n7,1\n', "line 2: .*--separator", {"separator": ";"}, [4.65, 7.1]),
        ("# of legs,x\n4,a\n", "--header-row 1", {"header_rows": (1,)}, ["a"]),
        (",x,,y,\nword,1,2,1,2\nowl,5,3,2,2\n", "--header-row 1,2", None, None),
        ('n\tx\n1\t"a\nb\tc"', "line 2: .*--quoting or", {"quoting": True}, ["a\nb\tc"]),
        ('n\tx\n1\t"No."\n2\t5" nail', "line 3: .*--no-quoting", {"quoting": False}, ['"No."', '5" nail']),
        ("Items\n\nx\na\nb\n", "--header-row 3", {"header_rows": (3,)}, ["a", "b"]),
        ("x\nOh, a.\nOh, b.\n", "--separator tab", {"separator": "\t"}, ["Oh, a.", "Oh, b."]),
        ('a,x\n1,"Oh\nno, no"\n', "line 2: .*--quoting or --no-quoting", {"quoting": True}, ["Oh\nno, no"]),
        ('a,x\n1,"Oh\n2,no"\n', "line 2: .*--quoting or --no-quoting", {"quoting": False}, ['"Oh', 'no"']),
        ("word x\nowl 1.5\nelk 2\n", "line 1: .*--separator space", {"separator": " "}, [1.5, 2]),
        ("word\tx\n1\towl\t3\n2\telk\t4\n", "line 2: .*--row-names", {"row_names": True}, [3, 4]),
        ("word,x\nowl,1,5\nelk,2,5\n", "line 2: .* 3 cells", None, None),
        ("Batch 2, raw\n\nword,x\na,b\nc,d\n", "--header-row 3", {"header_rows": (3,)}, ["b", "d"]),
        ("Study 1,\nword,x\na,1\nb,2\n", "--header-row 2", {"header_rows": (2,)}, [1, 2]),
        ("Made,by me\nword,x\na,1\nb,2\n", "--header-row 2", {"header_rows": (2,)}, [1, 2]),
        ("Made,by me\ncue,x\na,1\nb,2\n", "line 2: .*--header-row", {"header_rows": (2,)}, [1, 2]),
        ("Made,by me\nword,x\na,b\nc,d\n", "--header-row 2", {"header_rows": (2,)}, ["b", "d"]),
        ("Made,by,me\nWord,x,2020\na,b,1\n", "--header-row 2", {"header_rows": (2,)}, ["b"]),
        ("Exported,2024\nBy,me\n\nword,x\na,1\n", "--header-row", {"header_rows": (4,)}, [1]),
        ("id,x\nID,How big?\n{a},{b}\nr,1\ns,2\n", "line 2: .*--skip-rows", {"skip_rows": frozenset({2, 3})}, [1, 2]),
        ("word,x\na,1\nb,2\nTotal,3\n", "line 4: .* total.*--skip-rows 4", {"skip_rows": frozenset({4})}, [1, 2]),
        ("word,x\na,1\nb,2\nTotal,3\n", "--all-rows", {"all_rows": True}, [1, 2, 3]),
        ("cue,x\na,b\ncue,x\n", "line 3: .* repeats the header", {"skip_rows": frozenset({3})}, ["b"]),
        ("cue,x\n,-\na,1\n", "line 2: .* underlines", {"skip_rows": frozenset({2})}, [1]),
        ("cue,x\na,b\ncue,x\n", "--all-rows", {"all_rows": True}, ["b", "x"]),
        ("y,z;x\na,b;c\nd,e;f,g\nh,i,j;k;l\n", "line 4: .* 3 cells.*--separator", None, None),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_option_that_settles_it(read, text, message, options, expected):
    with pytest.raises(LexstoreError, match=message):
        read(text)
    assert options is None or read(text, **options)["x"] == expected


def test_a_usual_name_among_the_values_is_no_header(read):
    assert read("cue,kind\ndog,word\nblick,nonword\ncat,word\n")["kind"] == ["word", "nonword", "word"]


def test_a_header_with_an_unnamed_column_is_no_title(read):
    table = read(",pos,size\nowl,noun,?\nelk,noun,4.5\nfly,verb,3.5\n", na_values=["?"])
    assert table == {"column_1": ["owl", "elk", "fly"], "pos": ["noun", "noun", "verb"], "size": [None, 4.5, 3.5]}


TWO_ROWS = [["Word", "AROU", None, "VAL", None, "n"], [None, "M", "SD", "M", "SD", None], *[["owl", 1, 2, 3, 4, 5]] * 2]


@pytest.mark.parametrize("separator", [",", "\t", None])
def test_two_rows_of_names_are_joined(read, separator):
    lines = ((separator or "").join(str(cell or "") for cell in row) for row in TWO_ROWS)
    content = "\n".join(lines) if separator else workbook("A1:A2", a=TWO_ROWS)
    with pytest.raises(LexstoreError, match="--header-row 1,2"):
        read(content)
    assert list(read(content, header_rows=(1, 2))) == ["word", "AROU_M", "AROU_SD", "VAL_M", "VAL_SD", "n"]


def test_rows_to_skip_are_counted_as_a_spreadsheet_shows_them(read):
    survey = 'id,Q1\nID,"How big\nis it?"\n"{""a""}","{""b""}"\nr,1\ns,2\n'
    assert read(survey, skip_rows=frozenset({2, 3})) == {"id": ["r", "s"], "Q1": [1, 2]}


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
def test_what_rs_write_table_writes_is_read(read, separator):
    text = '"word"|"x"\n"1"|"ice-cream"|NA\n"4"|"a\\"b"|2.5\n'.replace("|", separator)
    assert read(text) == {"column_1": [1, 4], "word": ["ice-cream", 'a"b'], "x": [None, 2.5]}


def test_a_table_may_have_more_columns_than_a_spreadsheet(read):
    names = [f"f{number}" for number in range(20_001)]
    assert read(",".join(names) + "\n" + ",".join(["0.5"] * len(names))) == {name: [0.5] for name in names}


def test_columns_may_be_parted_by_spaces(read):
    assert read(CSV.replace(",", "  "), separator=" ") == CLEAN


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("\n \n", {}, "is empty"),
        (CSV + "\nowl,1,x\n", {}, "line 6: 'x' does not fit"),
        (CSV * 3, {}, "line 5: .* repeats the header.*--skip-rows 5,9,"),
        (b"caf\xe9", {"encoding": "idna"}, "--encoding 'idna' is unknown"),
        (b"caf\xe9", {}, "--encoding, which holds for every file"),
        (CSV + "cut,1", {}, "line 5: the table has 3 columns and this line has 2"),
        ('word,s\na,"x, y"\nb,"open, and\nc,z\n', {}, "line 3: the quote marks of a cell do not pair"),
        ('word,s\nx,"say ""hi"" now"\ncat,"c d', {}, "line 3: the quote marks .* cut short"),
        ('word,s\nx,y\ncat,"c d', {}, "line 3: the quote marks .* cut short"),
        ('word\ts\nx\t"say ""hi"" now"\ncat\t"c d\ny\tz', {}, "line 3: the quote marks"),
        ('id\tword\trt\n2\t"Go\n3\thome."\t4\n', {}, "line 2: .*--no-quoting"),
        ("a," * 120_001, {}, "limit of 120,000 columns"),
        (CSV, {"columns": ["a", "b"]}, "2 columns and this line has 3"),
        (CSV, {"text_columns": ["ratng"]}, "Did you mean 'rating'"),
        (CSV, {"sheet": "a"}, "not a workbook"),
        (CSV, {"separator": "ab"}, "one punctuation mark"),
        ('{"a": 1}\n{"a": }\n', {}, "line 2: not valid JSON Lines"),
        ('{"a": ' * 50_000 + "1" + "}" * 50_000, {}, "line 1: .* nested deeper"),
        ('{"a": 1.5}\n{"a": 2}\n\n{"a": "2?"}\n', {}, r"line 4: '2\?' does not fit"),
        (parquet(CLEAN)[:-20], {}, "cut short"),
        (workbook(a=GRID)[:200], {}, "cut short"),
        (workbook(Data=GRID), {"sheet": "dat"}, "Did you mean 'Data'"),
        (workbook(Notes=[["Read me"]], Data=GRID), {}, "--sheet 'Notes' or --sheet 'Data'"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_faulty_file_is_refused_with_the_cause(read, content, options, message):
    with pytest.raises(LexstoreError, match=message):
        read(content, **options)


def test_a_sheet_with_one_far_cell_is_refused_before_it_is_laid_out(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "far"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(LexstoreError, match="1,048,576 rows by 16,384 columns"):
        read_table(TableFile(tmp_path / "far.xlsx"))


@pytest.mark.parametrize("sheet", ["second", "2"])
def test_a_sheet_is_chosen_by_name_or_number(read, sheet):
    assert read(workbook(First=[["other"], ["x"]], Second=GRID), sheet=sheet) == CLEAN


def test_a_workbook_gives_what_its_cells_show(read):
    book = workbook("B2:B3", a=[["word", "item", "x"], [True, 7, 1.234], [12, None, "n/a"]])
    expected = {"word": ["TRUE", "12"], "item": [7, 7], "x": [1.234, None]}
    assert read(book) == read(book, decimal=",") == expected


def test_typed_formats_keep_their_types(read):
    record = {"day": "2024-01-02", "code": "012", "flag": True, "ids": [1, 2]}
    assert read(json.dumps(record)) == {name: [value] for name, value in record.items()}
    assert read(parquet({"Word": [7], "x": [float("nan")]})) == {"word": ["7"], "x": [None]}
