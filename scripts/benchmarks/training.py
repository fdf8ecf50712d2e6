"""kdrop's training step against its peers'. Rewrites the tables in docs/performance.md.

    python -m scripts.benchmarks.training [NET ...]

What was measured is kept in training.json, so that nets can be run one at a time.

Each contestant is a process of its own. They take turns, an epoch at a time, so that a noisy
machine treats them alike. The data is random, so nothing is downloaded, and contestants whose
framework is missing are left out. On a GPU, all of them multiply in TF32.

Ratios are of the best epochs: after waiting its turn, stock `fit` on TensorFlow sometimes stalls
for seconds, which would flatter kdrop.
"""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts import pages
from scripts.benchmarks.contestants import CONTESTANTS
from scripts.benchmarks.nets import EVERYDAY, NETS
from scripts.benchmarks.racing import beside, duration

MEASURED = Path(__file__).with_suffix(".json")
WARM_UP = 1

Measured = dict[str, dict[str, float]]  # By net and contestant, the seconds for a step.
Table = tuple[list[str], list[list[str]]]


def race(net: str, names: list[str], rounds: int) -> dict[str, list[float]]:
    """Each contestant's seconds for each epoch, after the one that compiles."""
    settings = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "PYTHONPATH": str(pages.DOCS.parent)}
    command = [sys.executable, "-m", "scripts.benchmarks.contestants", net]
    seconds: dict[str, list[float]] = {name: [] for name in names}
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "log").open("w+") as log:
        processes = {
            name: subprocess.Popen(
                [*command, name, str(rounds + WARM_UP)],
                env=os.environ | settings,
                cwd=scratch,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
            for name in names
        }
        try:
            for _ in range(rounds + WARM_UP):
                for name, process in processes.items():
                    assert process.stdin and process.stdout
                    print(file=process.stdin, flush=True)
                    if not (answer := process.stdout.readline()):
                        sys.exit(f"{name} failed:\n{Path(log.name).read_text()[-3000:]}")
                    seconds[name].append(float(answer))
        finally:
            for process in processes.values():
                process.kill()
    return {name: times[WARM_UP:] for name, times in seconds.items()}


def paper_table(measured: Measured) -> Table:
    nets = [net for net in NETS if net in measured and net not in EVERYDAY]
    rows = [
        [contestant.label, *(_cell(measured[net], name) for net in nets)]
        for name, contestant in CONTESTANTS.items()
    ]
    return ["Time per step", *(f"`{net}`" for net in nets)], [row for row in rows if any(row[1:])]


def everyday_table(measured: Measured) -> Table:
    names, rows, gains = ["kdrop", "keras-tf", "keras-jax"], [], []
    for net in filter(measured.get, EVERYDAY):
        ours, *peers = (measured[net][name] for name in names)
        gains.append(min(peers) / ours)
        rows.append([f"`{net}`", *map(duration, (ours, *peers)), f"{gains[-1]:.2f}x"])
    rows.append(["Geometric mean", "", "", "", f"**{statistics.geometric_mean(gains):.2f}x**"])
    labels = [CONTESTANTS[name].label for name in names]
    return ["Time per step", *labels, "Speed-up over the faster"], rows


def _cell(seconds: dict[str, float], name: str) -> str:
    if name not in seconds:
        return ""
    return duration(seconds[name]) if name == "kdrop" else beside(seconds[name], seconds["kdrop"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("nets", nargs="*", metavar="NET", help=f"any of {', '.join(NETS)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--print-only", action="store_true", help="as on another machine")
    arguments, measured = parser.parse_args(), json.loads(MEASURED.read_text())
    for net in arguments.nets or NETS:
        names = NETS[net].contestants.split()
        names = [name for name in names if importlib.util.find_spec(CONTESTANTS[name].needs)]
        epochs = race(net, names, arguments.rounds)
        measured[net] = {name: round(min(own) / NETS[net].steps, 7) for name, own in epochs.items()}
        print(net, *(f"{name} {duration(s)}" for name, s in measured[net].items()), sep="; ")
    if not arguments.print_only:
        MEASURED.write_text(json.dumps(measured, sort_keys=True) + "\n")
        pages.publish("performance.md", "paper", *paper_table(measured))
        pages.publish("performance.md", "everyday", *everyday_table(measured))


if __name__ == "__main__":
    main()
