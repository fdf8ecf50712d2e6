"""The figures that show how a net trained and what it is like inside, and how to read each.

Of an ensemble, they look inside the first member.
"""

import math
from collections.abc import Iterator

import numpy as np

from kdrop import averaging, plots
from kdrop._keras.kernels import activation_of, output_layers
from kdrop.averaging._layerwise import activities
from kdrop.building._data import monitored_metric
from kdrop.data.rows import Inputs
from kdrop.inference._ensemble import members_of
from kdrop.layers._adapters import can_sample
from kdrop.report import _measurements as measurements
from kdrop.report._section import Section
from kdrop.runs._history import curve
from kdrop.runs._records import HELD_OUT
from kdrop.runs._run import Run

_SAMPLE_COUNTS = (1, 2, 5, 10, 20, 50, 100)
_MAX_EXAMPLES = 2000
_MAX_ACTIVATIONS = 2**24  # Bounds the report's time and memory, whatever the net's size.


def from_folder(run: Run) -> Iterator[Section]:
    rows = run.history
    metrics = (run.task.primary_metric, monitored_metric(run.recipe.training, run.task))
    losses = {
        "train loss" if stage == "train" else f"{stage} energy difference": curve(
            rows, "loss", stage
        )
        for stage in dict.fromkeys(row["stage"] for row in rows)
    }
    scores = {
        metric: {split: curve(rows, f"{split}_{metric.name}") for split in HELD_OUT}
        for metric in metrics
        if any(f"{split}_{metric.name}" in row for row in rows for split in HELD_OUT)
    }
    settings = [key for key in rows[-1] if key in ("learning_rate", "momentum") or "/" in key]
    yield Section(
        "Learning curves",
        "The training loss is measured with dropout on, the errors with the mean network. If the "
        "loss falls while the error rises, the net is overfitting.",
        plots.learning_curves(
            losses, scores, run.outcome.member_epochs or [*filter(None, [run.outcome.best_epoch])]
        ),
    )
    yield Section(
        "Schedules",
        "The learning rate, the momentum and any scheduled noise that each epoch used.",
        plots.schedules({key.replace("_", " "): curve(rows, key) for key in settings}),
    )
    if (filters := measurements.first_filters(members_of(run.model)[0])) is not None:
        yield Section(
            "First-layer filters",
            "Each tile is one unit's incoming weights. Clean strokes and spots are useful alone; "
            "tiles of noise work only together, which is the co-adaptation that dropout breaks.",
            plots.filters({"": filters[:100]}),
        )
    if norms := measurements.unit_norms(run):
        yield Section(
            "Unit norms",
            "The length of each unit's incoming weights. Units on a dashed line are held back "
            "by the max-norm bound; if none reaches it, the bound does nothing.",
            plots.unit_norms(norms[:8]),
        )


def from_data(run: Run, inputs: Inputs, targets: np.ndarray) -> Iterator[Section]:
    model, task, metric = members_of(run.model)[0], run.task, run.task.primary_metric
    size = sum(math.prod(layer.output.shape[1:]) for layer in model.layers if activation_of(layer))
    size = max(size, task.outputs * max(_SAMPLE_COUNTS) // 4)  # Every sample's outputs are kept.
    count = min(len(targets), _MAX_EXAMPLES, max(8, _MAX_ACTIVATIONS // max(size, 1)))
    chosen = np.sort(np.random.default_rng(0).permutation(len(targets))[:count])
    x, y = run.scale(inputs[chosen]), targets[chosen]
    last = [*output_layers(model), model.layers[-1]]
    hidden = {
        layer: values
        for layer, values in activities(model, x).items()
        if layer not in last and layer in model.layers and activation_of(layer) != "linear"
    }
    if hidden:
        yield Section(
            "Activation sparsity",
            "The hidden units' outputs on test examples, on a log scale. A tall bar at zero and a "
            "thin tail mean that few units respond to any one example.",
            plots.sparsity({layer.name: values for layer, values in hidden.items()}),
        )
        errors = {
            layer.name: measurements.error_without_units(model, task, layer, x, y)
            for layer in [*hidden][-4:]
        }
        yield Section(
            "Co-adaptation",
            f"The error on {count:,} test examples as a layer loses random units, with the "
            "rest scaled up to match. The flatter the curve, the less the units need each other.",
            plots.removal(measurements.REMOVED_SHARES, errors, metric),
        )
    if can_sample(model):
        mean_network = measurements.error_of(model, task, x, y)
        errors_by_count = measurements.error_by_samples(model, task, x, y, _SAMPLE_COUNTS)
        yield Section(
            "Monte Carlo against the mean network",
            f"The error on {count:,} test examples of the mean of k thinned nets. Where the curve "
            "meets the dashed line, one pass through the mean network is worth k of them.",
            plots.monte_carlo(_SAMPLE_COUNTS, errors_by_count, mean_network, metric),
        )
        layers = averaging.layer_averages(model, x[: max(2, count // 20)], samples=200)
        yield Section(
            "The averaging gap",
            "How far each layer's value in the mean network is from its mean over 200 masks, and "
            "from their normalised geometric mean. If gaps are far below the spread, scaling "
            "stands in well for the ensemble; sampling alone leaves about 6% of the spread.",
            plots.averaging_gap([layer for layer in layers if layer.variance.max() > 1e-12]),
        )
