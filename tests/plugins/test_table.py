import bz2
import gzip
import io
import json
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdrop import testing
from kdrop.data import Splitting
from kdrop.data._preparation import prepare
from kdrop.errors import DataError, DataWarning
from kdrop_plugins.datasets.table import Table, parsing
from kdrop_plugins.datasets.table.cells import Cells
from kdrop_plugins.datasets.table.sheet import from_table

HEADER = ["weight", "price", "colour", "sold", "y"]
ROWS = [
    [
        "" if i == 7 else f"{i / 4}",
        f"{900 + 37 * i}",
        ["red", "grün", "dark blue"][i % 3],
        f"2020-03-{i % 28 + 1:02}",
        "yes" if i % 4 else "no",
    ]
    for i in range(40)
]


def text(rows=ROWS, header=HEADER, delimiter=",", cell=lambda column, value: value):
    lines = [header] * bool(header) + [
        [cell(i, value) for i, value in enumerate(row)] for row in rows
    ]
    return "".join(delimiter.join(line) + "\n" for line in lines)


def features(content, name="t.csv", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    data = prepare(Table(**{"path": name, "label": "y"} | options), Splitting(), 100)
    train = data.splits["train"]
    return train.inputs.tolist(), train.targets.tolist(), data.preprocessing.task.classes


def european(column, value):
    return {
        0: value.replace(".", ","),
        1: f"{int(value):,}".replace(",", ".") if column == 1 else "",
    }.get(column, value)


def edited(row, column, value):
    return text(
        [
            [value if (i, j) == (row, column) else cell for j, cell in enumerate(r)]
            for i, r in enumerate(ROWS)
        ]
    )


SAVED_AS = {
    "bom and crlf": "\ufeff" + text().replace("\n", "\r\n"),
    "old mac": text().replace("\n", "\r"),
    "tabs": text(delimiter="\t"),
    "quoted tabs": text(delimiter="\t", cell=lambda _, value: f'"{value}"'),
    "european": text(delimiter=";", cell=european),
    "thousands": text(cell=lambda column, value: f'"${int(value):,}"' if column == 1 else value),
    "titles": "Sales report\nmade on Monday, by hand\n\n" + text(),
    "padded titles": "Sales report,,,,\n,,,,\n" + text(),
    "excel's hint": "sep=;\n" + text(delimiter=";"),
    "blank rows": text().replace("no\n", "no\n\n,,,,\n  \n"),
    "spaces": text(delimiter=" , "),
    "trailing commas": text().replace("\n", ",\n"),
    "NA": text(cell=lambda _, value: value or "NA"),
    "day first": text(
        cell=lambda column, value: ".".join(value.split("-")[::-1]) if column == 3 else value
    ),
    "upper-case header": text(header=[name.upper() for name in HEADER]),
    "named months": text(
        cell=lambda column, value: f"{value[8:]} March 2020" if column == 3 else value
    ),
    "spaces before quotes": text(delimiter=", ", cell=lambda _, value: f'"{value}"'),
    "a wide title": "Exported,2024-01-01,by,hand,\n" + text(),
    "joined": text(ROWS[:20]) + "\ufeff" + text(ROWS[20:]),
    "no last newline": text().rstrip(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(form):
    assert features(SAVED_AS[form]) == features(text())


def test_other_containers_and_encodings():
    clean = features(text())
    assert features(text(header=None), label=-1) == clean
    assert features(gzip.compress(text().encode()), "t.csv.gz") == clean
    assert features(lzma.compress(text().encode()), "t.csv.xz") == clean
    assert features(bz2.compress(text().encode()), "no-ending") == clean
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("folder/t.csv", text())
    assert features(packed.getvalue(), "t.zip") == clean
    assert features(text().encode("utf-16"), encoding="utf-16") == clean
    assert features(pd.read_csv("t.csv", encoding="utf-16").to_parquet(), "t.parquet") == clean
    assert len(clean[0][0]) == 3 + 2 + 1 + 3  # Numbers, the weekday, a flag for missing, colours.
    testing.check_dataset(Table(path="t.parquet", label="y"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (edited(4, 0, "heavy"), "row 6, column 'weight': 'heavy' is not a number"),
        ("title\n\n" + edited(4, 4, " "), "row 8, column 'y': the label is missing"),
        (edited(4, 2, "a,b"), "row 6: 6 cells where the table has 5"),
        (edited(4, 4, '"yes'), "line 6: a quote opens"),
        (edited(4, 1, "1e999"), "not a finite number"),
        (text().encode("cp1252"), "data.encoding=cp1252"),
        (text(header=["a", "a", "b", "c", "y"]), "2 columns called 'a'"),
        (text(header=[*HEADER[:4], "y1"]), "did you mean 'y1'"),
        ("a;y\n1,234;p\n2,500;q\n", "about one or about a thousand"),
        ("a,y\n01/02/2024,p\n03/04/2024,q\n", "data.day_first"),
        ("a,y\n", "no rows"),
        ("", "is empty"),
        (b"PK\x03\x04", "damaged or cut short"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_what_is_wrong_or_ambiguous_is_named(content, message):
    with pytest.raises(DataError, match=message):
        features(content)


def test_a_stray_word_can_be_declared_missing():
    assert features(edited(4, 0, "heavy"), missing=["heavy"]) == features(edited(4, 0, ""))


@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=9),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_grouped_numbers_in_any_style(cents, style):
    written = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", style)) for cent in cents]
    assert Cells(from_table({"a": written}, "x")).numbers("a").tolist() == [
        cent / 100 for cent in cents
    ]


def test_text_is_log_counts_of_the_training_rows_words():
    Path("train.tsv").write_text(
        'a\t"Win win, a PRIZE\nb\tsee you at lunch\nb\tyou win "lunch" now\n'
    )
    Path("test.tsv").write_text("a\tWin WIN win secret secret\n")
    data = prepare(
        Table(path="train.tsv", test_path="test.tsv", label=0, header=False), Splitting(), 100
    )
    assert data.preprocessing.fitted["columns"]["column1"]["vocabulary"] == ["win", "lunch", "you"]
    np.testing.assert_allclose(data.splits["test"].inputs, [[np.log(4), 0, 0]], rtol=1e-6)


def test_init_leaves_out_what_cannot_help():
    extra = [[str(i + 100), f"N{i * 7}", "same", *row] for i, row in enumerate(ROWS)]
    Path("t.csv").write_text(text(extra, ["", "code", "site", *HEADER]))
    options = Table.propose(Path("t.csv"), {}).options
    assert (options["label"], options["task"], options["ignore"]) == (
        "y",
        "classification",
        ["column0", "code", "site"],
    )
    assert Table.propose(Path("t.csv"), {"label": "price"}).options["task"] == "regression"


def test_spellings_are_one_category_unless_case_matters():
    Path("t.csv").write_text(
        text() + "1,1,RED,2020-03-01,no\n1,1,\uff52\uff45\uff44,2020-03-01,no\n" * 2
    )
    assert (
        "'red' and 'RED' and '\uff52\uff45\uff44' count as one"
        in Table.propose(Path("t.csv"), {}).remarks[1]
    )
    for match_case, expected in (((), [[1, 0, 0]] * 2), (["colour"], [[1, 0, 0, 0, 0], [0] * 5])):
        table = Table(
            path="t.csv", label="y", ignore=["weight", "price", "sold"], match_case=match_case
        )
        fitted = table.fit(table.load().train)
        assert table.encode({"Colour": ["red", "Red."]}, fitted)[np.arange(2)].tolist() == expected


def reader(content, **options):
    """Reads new text as a run trained on `content` would, giving each column's values."""
    Path("t.csv").write_text(content)
    table = Table(**{"path": "t.csv", "label": "y"} | options)
    fitted = json.loads(json.dumps(table.fit(table.load().train)))

    def read(new):
        Path("new.csv").write_text(new)
        return table.read(Path("new.csv"), fitted, labelled=False).inputs.columns

    return read


def test_new_files_follow_the_training_files_habits():
    read = reader("a;d;y\n1,5;25/02/1970;p\n2,5;26/02/1970;q\n")
    assert {key: values.tolist() for key, values in read("a;d\n1,234;01/02/1970\n").items()} == {
        "a": [1.234],
        "d": [31],
    }
    with pytest.raises(DataError, match="about one or about a thousand"):
        read('a,d\n"1,234",01/02/1970\n')


@pytest.mark.parametrize("date", ["02/13/2024", "31/02/2024"])
def test_a_date_that_contradicts_the_given_order_is_named(date):
    with pytest.raises(DataError, match="row 3, column 'd'"):
        reader(f"d,y\n01/02/2024,p\n{date},q\n", day_first=True)


def test_no_row_vanishes_from_predictions_in_silence():
    np.testing.assert_array_equal(
        reader("a,y\n1,p\n2,q\n")('a\n1\n""\n\n3\n\n')["a"], [1, np.nan, np.nan, 3]
    )
    with pytest.warns(DataWarning, match="blank rows get no prediction: 3"):
        assert reader("a,b,y\n1,1,p\n2,2,q\n")("a,b\n1,1\n,\n3,3\n")["a"].tolist() == [1, 3]
    with pytest.raises(DataError, match="has 4 columns and no header"):
        reader("1,1,p\n2,2,p\n3,3,q\n", label=2)("9,1,1,p\n")


def test_a_header_of_numbers_and_a_class_called_na():
    content = "y,400,410\n" + "".join(f"{['NA', 'EU'][i % 2]},{i},1\n" for i in range(30))
    with pytest.raises(DataError, match="data.columns.y=category"):
        features(content, label=0)
    assert features(content, label=0, columns={"y": "category"})[2] == ["EU", "NA"]


def test_columns_that_are_not_used_may_hold_anything():
    frame = pd.DataFrame({"a": [1, 2], "lists": [[1], [2]], "y": ["p", "q"]})
    frame.to_parquet("t.parquet")
    table = Table(path="t.parquet", label="y", ignore=["lists"])
    with pytest.warns(DataWarning, match="'lists' holds list"):
        fitted = table.fit(table.load().train)
    low, high = table.encode(frame.assign(mixed=[1, "x"]), fitted)[np.arange(2)].ravel()
    assert low == -high < 0


def test_years_and_indexes_that_measure_something_are_kept():
    Path("t.csv").write_text(
        "year,air index,y\n" + "".join(f"{1980 + i},{i * 37 % 101},{i % 2}\n" for i in range(40))
    )
    assert "ignore" not in Table.propose(Path("t.csv"), {}).options


def workbook(name, **sheets):
    with pd.ExcelWriter(name) as book:
        for title, frame in sheets.items():
            frame.to_excel(book, sheet_name=title, index=False, startrow=2)
    return Path(name).read_bytes()


def test_a_workbook_reads_like_its_csv():
    clean = features(text())
    frame = pd.read_csv("t.csv", parse_dates=["sold"])
    assert features(workbook("t.xlsx", sales=frame, empty=pd.DataFrame()), "t.xlsx") == clean
    several = workbook("t.xlsx", notes=frame[:3], sales=frame)
    with pytest.raises(DataError, match="set data.sheet to one of 'notes', 'sales'"):
        features(several, "t.xlsx")
    assert features(several, "t.xlsx", sheet="sales") == clean
    frame["weight"] = frame["weight"].astype(object).where(frame.index != 4, "heavy")
    with pytest.raises(DataError, match="row 8, column 'weight'"):
        features(workbook("t.xlsx", sales=frame), "t.xlsx")


def test_a_parquet_folder_as_spark_writes_it():
    features(text())
    pd.read_csv("t.csv").to_parquet("parts", partition_cols=["colour"])
    Path("parts/_SUCCESS").touch()
    table = Table(**Table.propose(Path("parts"), {"label": "y"}).options)
    fitted = table.fit(train := table.load().train)
    assert (len(train), len(fitted["columns"]["colour"]["categories"])) == (40, 3)
    parts = [table.encode(p.inputs, fitted) for p in table.read_in_parts(Path("parts"), fitted)]
    whole = table.encode(train.inputs, fitted)[np.arange(40)]
    np.testing.assert_array_equal(np.concatenate([p[np.arange(len(p))] for p in parts]), whole)


def test_a_file_read_in_parts_is_the_file_read_whole(monkeypatch):
    monkeypatch.setattr(parsing, "_PART_BYTES", 1)
    rows = "".join(f'{i},"line\n{i % 3}"\n' + ",\n \n" * (i % 1000 == 0) for i in range(200_000))
    read = reader('a,b,y\n1,"line\n1",p\n2,x,q\n')
    with pytest.warns(DataWarning, match="blank rows"):
        assert read(f"a,b\n{rows}\n\n")["a"].tolist() == [*range(200_000)]
    table = Table(path="t.csv", label="y")
    fitted = table.fit(table.load().train)
    with pytest.warns(DataWarning, match="blank rows"):
        parts = [part.inputs for part in table.read_in_parts(Path("new.csv"), fitted)]
    assert len(parts) > 2
    assert np.concatenate([part.columns["a"] for part in parts]).tolist() == [*range(200_000)]
    assert parts[-1].cells.sheet.rows[-1] == 1 + 200_000 + 2 * 200


@pytest.mark.parametrize(
    ("cell", "hours"),
    [
        ("1970-01-02T06:30:00+02:00", 30.5),
        ("2 Jan 1970 12:15 AM", 24.25),
        ("1970/1/1 1:00:36 pm", 13.01),
        ("18:00", 18),
    ],
)
def test_the_time_of_day_is_read(cell, hours):
    assert Cells(from_table({"a": [cell]}, "x")).dates("a")[0] * 24 == pytest.approx(hours)
