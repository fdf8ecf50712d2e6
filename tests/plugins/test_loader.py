import random
from pathlib import Path

import numpy as np
import pytest

from kdrop import testing
from kdrop.data import Dataset, DataSource, Split
from tests.helpers import kdrop_command


def install(package, entries, code, monkeypatch):
    (metadata := Path(f"site/{package}-1.0.dist-info")).mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(f"[kdrop.datasets]\n{entries}\n")
    Path(f"site/{package}.py").write_text(code)
    monkeypatch.syspath_prepend(Path("site").resolve())


def test_a_broken_or_clashing_plugin_troubles_only_its_users(monkeypatch):
    install("faulty", "broken = faulty:X", "import missing_library", monkeypatch)
    install("rival", "mnist = rival:X\nwrong = rival:X", "class X: ...", monkeypatch)
    listing = kdrop_command("plugins").stdout
    for name, message in [
        ("broken", "from faulty is broken: ModuleNotFoundError"),
        ("mnist", "claimed by kdrop and rival"),
        ("wrong", "not a subclass of DataSource"),
    ]:
        assert message in listing
        assert message in kdrop_command("show", "quickstart", f"data.name={name}", status=2).stderr
    assert "CIFAR-10" in listing
    kdrop_command("show", "quickstart")


def test_the_contract_check_notices_unseeded_data():
    class Unseeded(DataSource):
        def load(self):
            return Dataset(Split(np.full((10, 1), random.random()), np.arange(10) % 2))

    with pytest.raises(AssertionError, match="two loads differ"):
        testing.check_dataset(Unseeded())
