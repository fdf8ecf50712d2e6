"""Time kdrop's training step against its peers: python scripts/benchmarks/training.py [NET ...]

Each contestant is a process of its own. They take turns, an epoch at a time, so that a noisy
machine treats them alike. The data is random, so nothing is downloaded, and contestants whose
framework is missing are left out. On a GPU, all of them multiply in TF32.

Ratios are of the best epochs: after waiting its turn, stock `fit` on TensorFlow sometimes stalls
for seconds, which would flatter kdrop.
"""

import argparse
import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from contestants import CONTESTANTS
from nets import NETS

WARM_UP = 1


def race(net: str, names: list[str], rounds: int) -> dict[str, list[float]]:
    """Each contestant's seconds for each epoch, after the one that compiles."""
    script = Path(__file__).with_name("contestants.py")
    seconds: dict[str, list[float]] = {name: [] for name in names}
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "log").open("w+") as log:
        processes = {
            name: subprocess.Popen(
                [sys.executable, script.resolve(), net, name, str(rounds + WARM_UP)],
                env=os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"},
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nets", nargs="*", metavar="NET", help=f"any of {', '.join(NETS)}")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", help=f"some of {','.join(CONTESTANTS)}")
    arguments = parser.parse_args()
    for net in arguments.nets or ["mnist-1200"]:
        names = arguments.only.split(",") if arguments.only else NETS[net].contestants.split()
        names = [name for name in names if importlib.util.find_spec(CONTESTANTS[name][0])]
        seconds = race(net, names, arguments.rounds)
        print(f"\n| {net} | Best ms a step | Median | Best, over {names[0]}'s |\n|---|---|---|---|")
        for name, times in seconds.items():
            best, median = (
                1000 * pick(times) / NETS[net].steps for pick in (min, statistics.median)
            )
            ratio = min(times) / min(seconds[names[0]])
            print(f"| {name} | {best:.4g} | {median:.4g} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
