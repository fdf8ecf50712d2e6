"""kdrop's training step against its peers'. Rewrites the tables in docs/performance.md.

    python -m scripts.benchmarks.training [NET ...]

What was measured is kept in training.json, or on a GPU in training-gpu.json, so that nets can be
run one at a time.

Each contestant is a process of its own. They take turns, an epoch at a time, so that a noisy
machine treats them alike. The data is random, so nothing is downloaded, and contestants whose
framework is missing are left out. On a GPU, all of them multiply in TF32.

Ratios are of the best epochs: after waiting its turn, stock `fit` on TensorFlow sometimes stalls
for seconds, which would flatter kdrop.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from scripts import pages
from scripts.benchmarks.contestants import CONTESTANTS
from scripts.benchmarks.nets import EVERYDAY, NETS, ON_GPU
from scripts.benchmarks.racing import beside, duration

Measured = dict[str, dict[str, float]]  # By net and contestant, the seconds for a step.
Table = tuple[list[str], list[list[str]]]


class Entrant:
    """One contestant's process, on one net."""

    def __init__(self, net: str, name: str, epochs: int, scratch: str) -> None:
        self.net, self.name, self.log = net, name, Path(scratch, f"{net}-{name}.log")
        paths = os.pathsep.join([str(pages.DOCS.parent), os.environ.get("PYTHONPATH", "")])
        settings = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "PYTHONPATH": paths}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "scripts.benchmarks.contestants", net, name, str(epochs)],
                env=os.environ | settings,
                cwd=scratch,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.begin_epoch()

    def begin_epoch(self) -> None:
        print(file=self.process.stdin, flush=True)

    def seconds(self) -> float:
        """Wait for the epoch's end."""
        assert self.process.stdout
        if not (answer := self.process.stdout.readline()):
            sys.exit(f"{self.name} failed on {self.net}:\n{self.log.read_text()[-3000:]}")
        return float(answer)


def race(nets: Sequence[str], rounds: int) -> Measured:
    """All compile at once, in an epoch that is not counted, and then take turns."""
    best: Measured = {net: {} for net in nets}
    with tempfile.TemporaryDirectory() as scratch:
        entrants = [
            Entrant(net, name, rounds + 1, scratch)
            for net in nets
            for name in NETS[net].contestants.split()
            if CONTESTANTS[name].is_installed
        ]
        try:
            for entrant in entrants:
                entrant.seconds()
            for entrant in entrants * rounds:
                entrant.begin_epoch()
                step = round(entrant.seconds() / NETS[entrant.net].steps, 7)
                own = best[entrant.net]
                own[entrant.name] = min(step, own.get(entrant.name, step))
        finally:
            for entrant in entrants:
                entrant.process.kill()
    return best


def paper_table(measured: Measured) -> Table:
    nets = [net for net in NETS if net in measured and net not in EVERYDAY]
    rows = [
        [contestant.label, *(_cell(measured[net], name) for net in nets)]
        for name, contestant in CONTESTANTS.items()
    ]
    return ["Time per step", *(f"`{net}`" for net in nets)], [row for row in rows if any(row[1:])]


def everyday_table(measured: Measured) -> Table:
    nets = [*filter(measured.get, EVERYDAY)]
    names = [name for name in CONTESTANTS if all(name in measured[net] for net in nets)]
    rows, gains = [], []
    for net in nets:
        ours, *peers = (measured[net][name] for name in names)
        gains.append(min(peers) / ours)
        rows.append([f"`{net}`", *map(duration, (ours, *peers)), f"{gains[-1]:.2f}x"])
    rows.append(
        ["Geometric mean", *[""] * len(names), f"**{statistics.geometric_mean(gains):.2f}x**"]
    )
    labels = [CONTESTANTS[name].label for name in names]
    return ["Time per step", *labels, "Speed-up"], rows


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
    parser.add_argument("--together", type=int, default=1, help="nets that compile side by side")
    parser.add_argument("--print-only", action="store_true", help="as on another machine")
    arguments, suffix = parser.parse_args(), "-gpu" if ON_GPU else ""
    file = Path(__file__).with_name(f"training{suffix}.json")
    measured = json.loads(file.read_text())
    for nets in itertools.batched(arguments.nets or NETS, arguments.together, strict=False):
        measured |= race(nets, arguments.rounds)
        for net in nets:
            print(net, *(f"{name} {duration(s)}" for name, s in measured[net].items()), sep="; ")
        if not arguments.print_only:
            file.write_text(json.dumps(measured, sort_keys=True) + "\n")
    if not arguments.print_only:
        pages.publish("performance.md", f"paper{suffix}", *paper_table(measured))
        if measured.keys() & EVERYDAY.keys():
            pages.publish("performance.md", f"everyday{suffix}", *everyday_table(measured))


if __name__ == "__main__":
    main()
