"""A table's export, used as a colleague would: from a CSV file and the JSON beside it alone."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from tests.helpers import finish, kdrop_command, start_python

pytestmark = pytest.mark.slow

COLLEAGUE = """
import sys
sys.modules.update(dict.fromkeys(["kdrop", "keras", "tensorflow", "pandas", "pyarrow", "onnx"]))
import csv, json, re, unicodedata
from datetime import datetime
import numpy as np, onnxruntime

described, rows = json.load(open("model.onnx.json")), list(csv.DictReader(open("new.csv", encoding="utf-8")))

def value(cell, column):
    cell = cell.strip()
    if column["kind"] == "category":
        return cell
    if column["kind"] == "text":
        words = re.findall(r"[^\\W_]+", unicodedata.normalize("NFKC", cell).lower())
        return [words.count(word) for word in column["vocabulary"]]
    if cell.lower() in column["missing"]:
        return float("nan")
    return float(cell) if column["kind"] == "number" else (datetime.fromisoformat(cell) - datetime(1970, 1, 1)).total_seconds() / 86400

inputs = {
    name: np.array([value(row[name], column) for row in rows], column["dtype"].replace("string", "object"))
    for name, column in described["inputs"].items()
}
outputs = onnxruntime.InferenceSession("model.onnx").run(list(described["outputs"]), inputs)
np.savez("inputs.npz", **{name: x.astype(str) if x.dtype == object else x for name, x in inputs.items()})
print(json.dumps([x.tolist() for x in outputs]))
"""


@pytest.mark.parametrize("label", ["price", "kind"])
def test_the_answers_are_those_of_predict(label):
    rng = np.random.default_rng(0)
    a, town = rng.normal(size=900), rng.choice(["Oslo", "oslo", "São Paulo", "NA", "true"], 900)
    frame = pd.DataFrame(
        {
            "size (m²)": np.where(rng.random(900) < 0.05, -999, a.round(3)),
            "sd": 1.7e9 + rng.integers(100, size=900),
            "town": town,
            "shop": [f"{i:04}" for i in rng.integers(100, size=900)],
            "owner": [f"p{i}@example.org" if i % 9 == 0 else "none" for i in range(900)],
            "sold": pd.Timestamp("2023-01-01")
            + pd.to_timedelta(rng.integers(17000, size=900), "h"),
            "notes": [" ".join(rng.choice(["nice", "Old", "big,", "x_1", "café"], 5)) for _ in a],
            "price": np.exp(a / 2 + rng.normal(size=900) / 4),
            "kind": np.where(a + (town == "Oslo") + rng.normal(size=900) > 0, "p", "q"),
        }
    )
    frame.to_csv("old.csv", index=False)
    new = frame[:40].astype(object)
    new.loc[0, ["size (m²)", "town", "shop", "sold", "notes"]] = ["", "OSLO", "9999", "NA", ""]
    new.loc[1, ["size (m²)", "town", "sd"]] = [1e9, "Paris", "?"]
    new.to_csv("new.csv", index=False)
    Path("r.yaml").write_bytes(kdrop_command("init", "old.csv", "--label", label).stdout_bytes)
    assert "CategoryEmbedding" in Path("r.yaml").read_text()
    kdrop_command("train", "r.yaml", "training.epochs=4", "ensemble.folds=2", "--out", "run")
    printed = pd.read_csv(
        io.StringIO(kdrop_command("predict", "run", "new.csv", "--coverage", 0.8).stdout)
    )
    kdrop_command("export", "run", "model.onnx", "--coverage", 0.8)
    found = [*map(np.array, json.loads(finish(start_python("-c", COLLEAGUE))[0]))]
    if label == "price":
        np.testing.assert_allclose(
            np.hstack(found), printed[["prediction", "sd", "lower", "upper"]], atol=1e-4
        )
    else:
        np.testing.assert_allclose(found[0], printed[["p_p", "p_q"]], atol=1e-4)
        assert ["|".join(np.array(["p", "q"])[row]) for row in found[1]] == printed[
            "classes"
        ].tolist()
    assert "example.org" not in Path("model.onnx.json").read_text()
    kdrop_command("export", "run", "saved")
    loaded = tf.saved_model.load("saved")  # It owns the variables.
    served = loaded.serve(dict(np.load("inputs.npz")))
    np.testing.assert_allclose(served, found[0], atol=1e-4)
    kdrop_command("export", "run", "model.keras", "--coverage", 0.8)
    assert "Not the table's raw columns" in Path("model.keras.json").read_text()
