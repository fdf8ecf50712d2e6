"""Tables and arrays as people have them, through plain `init` and `train`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import kdrop
from tests.helpers import csv_rows, kdrop_command

ROWS = 1200
RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(2, ROWS))
WHICH, COINS = RNG.integers(40, size=ROWS), RNG.random(ROWS) < 0.5
HOURS = pd.date_range("2024-01-01", periods=ROWS, freq="h")
FILLER = list("的一是在不了有和人这中大为上个国我以要他时来用们生到作地于出")


def reviews():
    words = np.where(A > 0, "很好", "太差")
    return ["".join([*RNG.choice(FILLER, 6), word, *RNG.choice(FILLER, 6)]) for word in words]


def init(*labels, **columns):
    pd.DataFrame(columns).to_csv("t.csv", index=False)
    options = [word for label in labels or ["y"] for word in ("--label", label)]
    output = kdrop_command("init", "t.csv", *options)
    Path("r.yaml").write_text(output.stdout)
    return yaml.safe_load(output.stdout), output.stderr


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        ([f"{37 * i:05}" for i in WHICH], "category"),
        ([10**18 + i for i in WHICH], "category"),
        (np.where(A > 2.5, "other", (9 + WHICH % 4).astype(str)), "category"),
        (HOURS, "date"),
        (HOURS.strftime("%H:%M"), "date"),
        (reviews(), "text"),
        (1.7e12 + WHICH * 1e3 + np.arange(ROWS), "number"),
    ],
    ids=["postcodes", "accounts", "grades", "moments", "times", "chinese", "milliseconds"],
)
def test_every_columns_kind_is_listed(column, kind):
    assert init(x=column, b=B, y=COINS)[0]["data"]["columns"] == {"x": kind, "b": "number"}


def test_a_repeated_id_becomes_the_group():
    for name in ("customer_id", "who"):
        customer = np.arange(ROWS) // 8
        recipe, said = init(**{name: [f"C{i}" for i in customer]}, a=A, y=COINS[customer])
        assert (recipe["split"]["group"], recipe["data"]["ignore"]) == (name, [name])
        assert "looks like an id that repeats" in said


def test_only_order_does_not_make_an_id():
    recipe, _ = init(dose=range(ROWS), row=range(ROWS), y=np.arange(ROWS) > 500)
    assert recipe["data"]["ignore"] == ["row"]


@pytest.mark.parametrize(
    ("column", "remark"),
    [
        (
            np.where(COINS & (A > -1), RNG.choice(["price", "moved"], ROWS), ""),
            "filled in for only one class",
        ),
        (np.where(COINS, np.nan, A), "only one class"),
        (COINS + A / 10, "gives the label away"),
        (HOURS.date, "add `time: x` under `split`"),
        (np.where(np.arange(ROWS) < 2, -999, A), "has -999 in rows 2, 3"),
        (np.where(np.arange(ROWS) == 7, 123456, A), "has 123456 in row 9"),
    ],
    ids=["filled", "empty", "leak", "dates", "sentinel", "slip"],
)
def test_init_says_what_it_found(column, remark):
    assert remark in init(x=column, b=B, y=COINS)[1]
    assert remark in " ".join(line[2:] for line in Path("r.yaml").read_text().splitlines())


def test_init_is_quiet_where_there_is_nothing_to_say():
    said = init(a=np.exp(3 * A), count=WHICH, store=[f"S{i}" for i in WHICH], y=A + B > 0)[1]
    assert len(said.splitlines()) == 1


@pytest.mark.slow
def test_awkward_columns_are_all_learned_from():
    """Each of the targets can be told from one column alone."""
    by_code, is_open = COINS[WHICH], (HOURS.hour >= 8) & (HOURS.hour < 18)
    targets = {"t1": B > 0, "t2": by_code, "t3": is_open, "t4": A > 0}
    init(
        *targets,
        heavy=np.where(np.arange(ROWS) < 3, 1e9, np.exp(4 * B)),
        postcode=[f"{37 * i:05}" for i in WHICH],
        when=HOURS,
        review=reviews(),
        **{name: target * 1.0 for name, target in targets.items()},
    )
    run = kdrop.train("r.yaml", quiet=True)
    test = run.test_split()
    assert (((run.predict(test.inputs) > 0.5) != test.targets).mean(axis=0) < 0.05).all()


@pytest.mark.slow
def test_arrays_are_scaled_by_feature_in_float64_and_bounded():
    x = np.stack([1.7e9 + 50 * A, 1e4 * B, np.full(ROWS, 7)], axis=1)
    np.savez("a.npz", x=np.stack([x, x], axis=1), y=A > 0)
    Path("r.yaml").write_text(kdrop_command("init", "a.npz").stdout)
    run = kdrop.train("r.yaml", {"training.epochs": 10}, quiet=True)
    assert run.result["test_error_rate"] < 0.05
    new = np.stack([x[:3], x[:3]], axis=1)
    expected = run.predict(new)
    new[:, :, 2] = 1e6
    with pytest.warns(kdrop.errors.DataWarning, match="3 of 3 cells in column '2' are far outside"):
        np.testing.assert_array_equal(run.predict(new), expected)


@pytest.mark.slow
def test_predict_speaks_up_flags_rows_and_keeps_columns():
    frame = pd.DataFrame(
        {"code": [f"{37 * i:05}" for i in WHICH], "kg": np.exp(A), "b": B, "fixed": 1}
    )
    init(**frame, y=100 * A)
    kdrop_command("train", "r.yaml", "training.epochs=3", "data.ignore=[]", "--out", "run")
    clean = kdrop_command("predict", "run", "t.csv")
    assert (clean.stderr, "unusual" in clean.stdout) == ("", False)
    new = frame[:100].assign(ref=[" 007", "=1+1", *range(98)], code=WHICH[:100] * 37, b=None)
    new.assign(kg=new["kg"] / 1000).to_csv("new.csv", index=False)
    output = kdrop_command("predict", "run", "new.csv", "--keep", "ref")
    assert "100 of 100 cells in column 'code' hold categories unseen" in output.stderr
    assert "100 of 100 cells in column 'b' are blank" in output.stderr
    assert "100 of 100 cells in column 'kg' are unusually small or large" in output.stderr
    assert [row["ref"] for row in csv_rows(output.stdout)[:2]] == [" 007", "'=1+1"]
    frame.iloc[[0, 0, 0]].assign(b=[0, 1e5, 0], fixed=[1, 1, 9]).to_csv("new.csv", index=False)
    usual, far, changed = csv_rows(kdrop_command("predict", "run", "new.csv").stdout)
    assert [row["unusual"] for row in (usual, far, changed)] == ["", "b", "fixed"]
    assert abs(float(far["prediction"])) < 500
    assert changed["prediction"] == usual["prediction"]
    page = kdrop.write_report("run").read_text()
    assert "The data is t.csv, with 4 columns" in page
    assert "Which columns matter" in page


@pytest.mark.slow
def test_an_unknown_label_is_named_by_its_row():
    init(a=A, y=COINS)
    kdrop_command("train", "r.yaml", "training.epochs=1", "--out", "run")
    Path("new.csv").write_text("a title\n\na,y\n1,true\n\n2,maybe\n")
    assert (
        "row 6 has the label 'maybe'"
        in kdrop_command("evaluate", "run", "new.csv", status=2).stderr
    )


def test_init_names_a_sentinel_in_the_label_and_offers_time_in_place_of_the_group():
    rows = (
        f"c{i % 30},2024-{i % 12 + 1:02}-13,{i % 7},{-999 if i in (3, 8) else 60 + i * 1.5}\n"
        for i in range(90)
    )
    Path("t.csv").write_text("customer,day,x,spend\n" + "".join(rows))
    said = kdrop_command("init", "t.csv", "--label", "spend").stderr
    assert "The label 'spend' has -999 in rows 5, 10" in said
    assert "replace `group` with `time: day`" in said
