"""The figures of docs/uncertainty.md: python -m scripts.benchmarks.uncertainty WHAT FOLDER...

tables FOLDER            coverage on the tables of scripts.benchmarks.tables, beside MAPIE
uci FOLDER               log-likelihood on NAME.csv.gz, with the label y, for each of `GAL`
novelty MNIST FASHION    telling Fashion-MNIST from digits; each is a folder of idx files
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import kdrop
from kdrop_plugins.datasets.mnist import Mnist
from scripts import pages
from scripts.benchmarks.table_peers import Problem, dropout, read_suite

PAGE, COVERAGE = "uncertainty.md", 0.9
# Gal and Ghahramani's corrected figures of 2018: splits, RMSE and log-likelihood.
GAL = {
    "energy": (20, 0.54, -1.21),
    "kin8nm": (20, 0.08, 1.14),
    "naval": (20, 0.00, 4.45),
    "protein": (5, 4.27, -2.87),
    "wine": (20, 0.62, -0.93),
}


def interval_figures(ends: np.ndarray, truth: np.ndarray) -> list[str]:
    lower, upper = ends.T
    miss = np.maximum(np.maximum(lower - truth, truth - upper), 0)
    score = np.mean(upper - lower + miss * 2 / (1 - COVERAGE))
    sizes = (float(f"{size:.5g}") for size in (np.mean(upper - lower), score))
    return [f"{np.mean(miss == 0):.1%}", *(f"{size:,.10g}" for size in sizes)]


def mapie_intervals(problem: Problem) -> np.ndarray:
    from lightgbm import LGBMRegressor
    from mapie.regression import ConformalizedQuantileRegressor

    train, test = (pd.get_dummies(x, dtype=float).to_numpy() for x in problem.as_categories())
    x, x_held, y, y_held = train_test_split(train, problem.y_train.to_numpy(), random_state=0)
    boosting = LGBMRegressor(objective="quantile", alpha=0.5, n_jobs=1, verbose=-1)
    peer = ConformalizedQuantileRegressor(boosting, confidence_level=COVERAGE)
    return peer.fit(x, y).conformalize(x_held, y_held).predict_interval(test)[1][:, :, 0]


def tables(folder: str) -> None:
    rows = []
    for problem in sorted(read_suite(Path(folder)), key=lambda p: (not p.is_regression, p.name)):
        model, truth = dropout(problem, seed=0)[0], problem.y_test.to_numpy()
        model.fit(problem.x_train, problem.y_train)
        if problem.is_regression:
            ours = interval_figures(model.predict_interval(problem.x_test, COVERAGE), truth)
            peer = interval_figures(mapie_intervals(problem), truth)
            figures = [*ours, peer[0], peer[2]]
        else:
            sets = model.predict_set(problem.x_test, COVERAGE)
            inside = sets[np.arange(len(truth)), np.searchsorted(model.classes_, truth)]
            figures = [
                f"{inside.mean():.1%}",
                f"{sets.sum(axis=1).mean():.2f} of {sets.shape[1]}",
                *[""] * 3,
            ]
        rows.append([f"`{problem.name}`", f"{len(truth):,}", *figures])
    heading = ["Table", "Test rows", "Coverage", "Mean width or size", "Interval score"]
    pages.publish(PAGE, "tables", [*heading, "MAPIE's coverage", "MAPIE's score"], rows)


def uci(folder: str) -> None:
    rows = []
    for name, (splits, their_rmse, their_likelihood) in GAL.items():
        x = pd.read_csv(Path(folder, f"{name}.csv.gz"))
        y, rng, found = x.pop("y"), np.random.RandomState(1), []
        for _ in range(splits):
            train, test = np.split(rng.choice(len(x), len(x), replace=False), [round(0.9 * len(x))])
            model = kdrop.DropoutRegressor().fit(x.iloc[train], y.iloc[train])
            scores = model.predictor_.evaluate(x.iloc[test], y.iloc[test])
            found.append([scores["rmse"], scores["log_likelihood"]])
        (rmse, likelihood), error = np.mean(found, axis=0), np.std(found, axis=0)[1] / splits**0.5
        theirs = f"{their_likelihood:.2f}", f"{their_rmse:.2f}"
        rows.append(
            [
                f"`{name}`",
                splits,
                f"{likelihood:.2f} ± {error:.2f}",
                theirs[0],
                f"{rmse:.3g}",
                theirs[1],
            ]
        )
        print(*rows[-1], flush=True)
    pages.publish(
        PAGE, "uci", ["Set", "Splits", "Log-likelihood", "Theirs", "RMSE", "Theirs"], rows
    )


def novelty(digits: str, clothes: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        changes = {"data": {"name": "mnist", "path": digits}, "split.validation": 5000}
        run = kdrop.train("quickstart", changes, out=scratch, quiet=True)
        images = [Mnist(path=Path(folder)).load().test.inputs for folder in (digits, clothes)]
        x, is_new = np.concatenate(images), np.repeat([False, True], [*map(len, images)])
        sampled, plain = run.uncertainty(x, samples=50), run.outputs(run.encode(x))
    doubts = {
        "1 - the highest probability, of the plain softmax": 1 - plain.max(axis=1),
        "`entropy`, over 50 samples": sampled.entropy,
        "`mutual_information`, over 50 samples": sampled.mutual_information,
    }
    rows = [[name, f"{roc_auc_score(is_new, doubt):.3f}"] for name, doubt in doubts.items()]
    pages.publish(PAGE, "novelty", ["Doubt", "ROC AUC"], rows)


if __name__ == "__main__":
    benchmarks = {"tables": tables, "uci": uci, "novelty": novelty}
    benchmarks[sys.argv[1]](*sys.argv[2:]) if sys.argv[2:] else sys.exit(__doc__)
