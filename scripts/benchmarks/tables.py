"""`kdrop init`'s recipe against scikit-learn's MLPClassifier, on the same split and features.

python scripts/benchmarks/tables.py FILE LABEL
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier

import kdrop
from kdrop.data._preparation import prepare
from kdrop.recipe import load_recipe
from kdrop.recipe._starter import starter_recipe

SEEDS = range(3)


def main(file: str, label: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "recipe.yaml")
        path.write_text(starter_recipe(file, label)[0], "utf-8")
        results = [
            kdrop.train(path, [f"seed={s}"], out=f"{scratch}/{s}", quiet=True).result for s in SEEDS
        ]
        scores = {"kdrop": [(result["test_errors"], result["test_log_loss"]) for result in results]}
        recipe = load_recipe(path)
    train, test, validation = prepare(recipe.data, recipe.split, 10_000).splits.values()
    x, y = (
        np.vstack([train.inputs, validation.inputs]),
        np.hstack([train.targets, validation.targets]),
    )
    for name, stop in (("MLPClassifier", False), ("with early_stopping", True)):
        peers = [MLPClassifier(early_stopping=stop, random_state=seed).fit(x, y) for seed in SEEDS]
        outputs = [peer.predict_proba(test.inputs) for peer in peers]
        scores[name] = [
            ((p.argmax(axis=1) != test.targets).sum(), log_loss(test.targets, p)) for p in outputs
        ]
    for name, pairs in scores.items():
        errors, losses = zip(*pairs, strict=True)
        print(
            f"{name}: errors {', '.join(map(str, errors))} of {len(test):,}; "
            f"log loss {np.mean(losses):.4f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
