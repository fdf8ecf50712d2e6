import gzip
import json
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
from kdrop_plugins.datasets.table import Table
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
    "no last newline": text().rstrip(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(form):
    assert features(SAVED_AS[form]) == features(text())


def test_other_containers_and_encodings():
    clean = features(text())
    assert features(text(header=None), label=-1) == clean
    assert features(gzip.compress(text().encode()), "t.csv.gz") == clean
    assert features(text().encode("utf-16"), encoding="utf-16") == clean
    assert features(pd.read_csv("t.csv", encoding="utf-16").to_parquet(), "t.parquet") == clean
    assert (
        len(clean[0][0]) == 3 + 1 + 3
    )  # Numbers and dates, a flag for the missing weight, colours.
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
        (b"PK\x03\x04", "save the table as CSV"),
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


def test_another_spelling_is_pointed_out_in_training_and_understood_later():
    Path("t.csv").write_text(edited(0, 2, "RED"))
    assert "'RED' and 'red' are kept apart" in Table.propose(Path("t.csv"), {}).remarks[-1]
    table = Table(path="t.csv", label="y", ignore=["weight", "price", "sold"])
    fitted = table.fit(table.load().train)
    rows = table.encode({"Colour": ["grün", "GRÜN.", "pink"]}, fitted)[np.arange(3)]
    assert rows.tolist() == [[0, 1, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]]


def reader(content, **options):
    """Reads new text as a run trained on `content` would, giving each column's values."""
    Path("t.csv").write_text(content)
    table = Table(**{"path": "t.csv", "label": "y"} | options)
    fitted = json.loads(json.dumps(table.fit(table.load().train)))

    def read(new):
        Path("new.csv").write_text(new)
        return table.read(Path("new.csv"), fitted, labelled=False).inputs.values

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
    assert table.encode(frame.assign(mixed=[1, "x"]), fitted)[np.arange(2)].tolist() == [[-1], [1]]


def test_years_and_indexes_that_measure_something_are_kept():
    Path("t.csv").write_text(
        "year,air index,y\n" + "".join(f"{1980 + i},{i * 37 % 101},{i % 2}\n" for i in range(40))
    )
    assert "ignore" not in Table.propose(Path("t.csv"), {}).options
