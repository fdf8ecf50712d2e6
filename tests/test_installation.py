"""The wheel and the example plugin, in an environment of their own, outside the checkout."""

import os
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.helpers import ROOT


def run(*command):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.slow
def test_install_then_train_the_quickstart_and_the_example_plugin():
    for name in ("kdrop", "plugins", "recipes"):
        shutil.copytree(
            ROOT / name, Path("source", name), ignore=shutil.ignore_patterns("*.egg-info")
        )
    for name in ("LICENSE", "README.md", "pyproject.toml", "setup.cfg"):
        shutil.copy(ROOT / name, "source")
    offline = ["--quiet", "--no-deps", "--no-index"]
    run(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        *offline,
        "--no-build-isolation",
        "./source",
        "./source/plugins/example",
    )
    for name in ("spirals.yaml", "test_contracts.py"):
        shutil.copy(Path("source/plugins/example", name), name)
    shutil.rmtree("source")
    venv.create("env", symlinks=True)
    python = Path("env/bin/python").absolute()
    run(sys.executable, "-m", "pip", "--python", python, "install", *offline, *Path().glob("*.whl"))
    # The dependencies are borrowed, since a test has no network. The checkout is not among them.
    (packages,) = Path("env").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    assert (
        str(packages.resolve()) in run(python, "-c", "import kdrop; print(kdrop.__file__)").stdout
    )

    quickstart = run("env/bin/kdrop", "train", "quickstart")
    assert int(quickstart.stdout.split()[1]) < 100
    assert all(
        line.startswith(("Training", "Examples", "train epoch"))
        for line in quickstart.stderr.splitlines()
    )
    assert (
        int(run("env/bin/kdrop", "train", "spirals.yaml", "--out", "spirals").stdout.split()[1])
        < 15
    )
    assert "errors in 300" in run("env/bin/kdrop", "evaluate", "spirals").stdout
    assert "4 passed" in run(python, "-m", "pytest", "test_contracts.py").stdout
