"""kdrop's default for tables against its peers. Rewrites the table in docs/tables.md.

    taskset -c 0 python -m scripts.benchmarks.tables FOLDER --only kdrop CatBoost --seeds 3

What was measured is kept in tables.json, so that contestants can be run one at a time. Each
contestant and seed has a process of its own, so that none reuses what another has compiled.
"""

import argparse
import json
import statistics
import time
from collections.abc import Mapping
from pathlib import Path

from scripts import pages
from scripts.benchmarks.racing import apart
from scripts.benchmarks.table_peers import CONTESTANTS, loss_of, read_suite

MEASURED = Path(__file__).with_suffix(".json")
REFERENCE = "CatBoost"
LEAST_RATIO = 0.8  # So that one easy table cannot carry the score.

Seed = Mapping[str, Mapping[str, float]]  # By table, its `loss` and `seconds`.


def race(name: str, seed: int, folder: Path) -> Seed:
    found = {}
    if name.startswith("kdrop"):
        import kdrop.backend

        kdrop.backend.start()  # No contestant's imports are timed.
    for problem in read_suite(folder):
        model, x_train, x_test = CONTESTANTS[name](problem, seed)
        began = time.process_time()
        model.fit(x_train, problem.y_train)
        seconds = round(time.process_time() - began, 2)
        found[problem.name] = {
            "loss": float(f"{loss_of(model, problem, x_test):.6g}"),
            "seconds": seconds,
        }
        print(name, seed, problem.name, found[problem.name], flush=True)
    return found


def table_of(measured: Mapping[str, list[Seed]]) -> tuple[list[str], list[list[str]]]:
    def mean(name: str, table: str, key: str = "loss") -> float:
        return statistics.fmean(seed[table][key] for seed in measured[name])

    names = [name for name in CONTESTANTS if name in measured]
    tables = sorted(measured[REFERENCE][0])
    ratios = {name: [mean(name, t) / mean(REFERENCE, t) for t in tables] for name in names}
    rows = [
        [
            f"`{table}`",
            f"{mean(REFERENCE, table):.5g}",
            *(f"{ratios[name][i]:.3f}" for name in names),
        ]
        for i, table in enumerate(tables)
    ]
    scores = (
        statistics.geometric_mean(max(r, LEAST_RATIO) for r in ratios[name]) for name in names
    )
    rows.append(["**Score**", "", *(f"**{score:.3f}**" for score in scores)])
    rows.append(
        ["CPU seconds", "", *(f"{sum(mean(n, t, 'seconds') for t in tables):,.0f}" for n in names)]
    )
    rows.append(["Seeds", "", *(str(len(measured[name])) for name in names)])
    return ["Table", f"{REFERENCE}'s loss", *names], rows


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="*", choices=CONTESTANTS, default=[*CONTESTANTS])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.only:
        seeds = []
        for seed in range(arguments.seeds):
            seeds.append(apart(race, name, seed, arguments.folder))
            measured = json.loads(MEASURED.read_text()) | {name: seeds}
            MEASURED.write_text(json.dumps(measured, sort_keys=True) + "\n")
    pages.publish("tables.md", "benchmark", *table_of(json.loads(MEASURED.read_text())))


if __name__ == "__main__":
    main()
