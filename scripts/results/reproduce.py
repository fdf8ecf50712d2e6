"""Run rows of docs/results.md, and rewrite its tables.

    python -m scripts.results.reproduce mnist-fast --data FOLDER --seeds 3
    python -m scripts.results.reproduce mnist mnist-dbn --full --seeds 5 --set strategy.name=jax

The rows are in rows.yaml, and what they gave is in measured.json. The same command goes on with a
run that was stopped. Running a row in another way replaces its figures.
"""

import argparse
import json
import os
import platform
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import kdrop
from scripts.results import page
from scripts.results.rows import MEASURED, ROWS, Row

_CPU_INFO = Path("/proc/cpuinfo")


def train(row: Row, seed: int, arguments: argparse.Namespace) -> dict[str, Any]:
    """Run `kdrop train` to the end, and say what it gave."""

    def folder(name: str) -> Path:
        return arguments.runs / (f"{name}-full" if arguments.full else name) / f"seed-{seed}"

    overrides = [*row.overrides(arguments.full), *arguments.set]
    local = [f"seed={seed}"]
    if arguments.data:
        local.append(f"data.path={arguments.data}")
    if row.reuses and (folder(row.reuses) / "result.json").exists():
        local.append(f"pretraining.reuse={folder(row.reuses)}")
    command = ["train", row.recipe, *overrides, *local, "--resume", "--out", folder(row.name)]
    if status := subprocess.run([sys.executable, "-m", "kdrop", *command]).returncode:
        sys.exit(status)
    run = kdrop.load(folder(row.name))
    paper = run.recipe.paper
    mixed = any(layer.compute_dtype == "bfloat16" for layer in run.model.layers)
    return {
        "overrides": overrides,
        "seed": seed,
        "score": run.result[f"test_{paper.score if paper else 'error_rate'}"],
        "examples": run.result["train_examples"] + run.result["test_examples"],
        "papers_data": run.result["paper"] is not None,
        "epochs": run.result["epochs"],
        "seconds": run.result["training_seconds"],
        "epoch_seconds": statistics.median_low(
            epoch["seconds"] for epoch in run.history if epoch["stage"] == "train"
        ),
        "hardware": hardware(run.result["devices"]) + (", in bfloat16" if mixed else ""),
    }


def hardware(devices: str) -> str:
    if "GPU" in devices and shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        return f"{devices}, {subprocess.check_output(query, text=True).splitlines()[0]}"
    if "CPU" not in devices:
        return devices
    named = _CPU_INFO.exists() and re.search(r"model name\s*: (.*)", _CPU_INFO.read_text())
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return (
        f"{cores} {'core' if cores == 1 else 'cores'}, {named[1] if named else platform.machine()}"
    )


def record(row: Row, run: dict[str, Any], file: Path) -> None:
    """Add `run` to the row's others that were run in the same way."""
    measured = json.loads(file.read_text())
    others = [
        other
        for other in measured.get(row.name, [])
        if other["seed"] != run["seed"]
        and all(other[key] == run[key] for key in ("overrides", "examples"))
    ]
    measured[row.name] = sorted([*others, run], key=lambda run: run["seed"])
    file.write_text(json.dumps(measured, indent=1, sort_keys=True) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}")
    parser.add_argument("--data", help="the recipe's data.path; MNIST and CIFAR-10 need none")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--full", action="store_true", help="the recipe as it is, not shortened")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--runs", type=Path, default=Path("runs/results"), metavar="DIR")
    arguments = parser.parse_args()
    for name in set(arguments.rows) - ROWS.keys():
        parser.error(f"there is no row {name!r}; choose from {', '.join(ROWS)}")
    for name in arguments.rows:
        for seed in range(arguments.seeds):
            record(ROWS[name], train(ROWS[name], seed, arguments), MEASURED)
            page.rewrite()
    page.rewrite()


if __name__ == "__main__":
    main()
